core_sources += files(
  'build.c', 'config.c', 'digest.c', 'workdir.c', 'dockerfile.c', 'draft.c', 'image.c', 'inventory.c', 'owners.c',
  'sources.c',
)

helpers += {'agent-cage-unpack': {
  'sources': files('unpack/main.c', 'unpack/place.c'),
  'dependencies': [base, dependency('libarchive')],
}}
