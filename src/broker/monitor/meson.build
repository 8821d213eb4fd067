core_sources += files('follower.c', 'program.c', 'prompt.c', 'reader.c', 'run_messages.c', 'steps.c')
