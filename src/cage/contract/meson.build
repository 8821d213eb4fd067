core_sources += files('cache.c', 'drift.c', 'facts.c', 'trial.c', 'wording.c')
