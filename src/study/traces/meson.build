core_sources += files('agentdojo.c', 'importer.c', 'source.c', 'trace.c')
