core_sources += files(
  'agentdojo.c', 'atif_export.c', 'atif_import.c', 'atif_steps.c', 'exporter.c',
  'importer.c', 'inspect_chunks.c', 'inspect_export.c', 'inspect_import.c',
  'inspect_sample.c', 'inspect_scores.c', 'source.c', 'trace.c',
)

helpers += {'agent-cage-unzip': {
  'sources': files('unzip/main.c'),
  'dependencies': [base, dependency('libarchive')],
}}
