core_sources += files(
  'agentdojo.c', 'conversation.c', 'importer.c', 'inspect_export.c', 'inspect_import.c',
  'inspect_sample.c', 'source.c', 'trace.c',
)

helpers += {'agent-cage-unzip': {
  'sources': files('unzip/main.c'),
  'dependencies': [base, dependency('libarchive')],
}}
