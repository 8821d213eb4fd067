core_sources += files('build.c', 'digest.c', 'draft.c', 'image.c', 'inventory.c', 'sources.c')

helpers += {'agent-cage-unpack': {
  'sources': files('unpack/main.c', 'unpack/place.c'),
  'dependencies': [base, dependency('libarchive')],
}}
