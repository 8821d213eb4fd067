core_sources += files('outline.c', 'page.c', 'screen.c', 'story.c', 'suite.c', 'verdict.c', 'wording.c')
