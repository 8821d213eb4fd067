core_sources += files('program.c', 'prompt.c', 'run_messages.c', 'steps.c')
