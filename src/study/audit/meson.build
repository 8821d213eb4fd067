core_sources += files('page.c', 'screen.c', 'story.c', 'suite.c', 'verdict.c', 'wording.c')
