event_sources = files('event.c', 'outcome.c', 'stage.c', 'table.c', 'tag.c')
core_sources += event_sources
