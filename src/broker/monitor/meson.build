core_sources += files('run_messages.c', 'steps.c')
