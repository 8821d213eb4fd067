core_sources += files('control.c', 'keys.c', 'plan.c', 'prepare.c', 'scores.c')
