core_sources += files('cases.c', 'program.c', 'prompt.c', 'roc.c', 'steps.c', 'summary.c')
