core_sources += files('event.c', 'outcome.c', 'table.c', 'tag.c')
