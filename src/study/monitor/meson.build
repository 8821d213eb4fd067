core_sources += files('cases.c', 'program.c', 'prompt.c', 'roc.c', 'stepwise.c', 'summary.c')
