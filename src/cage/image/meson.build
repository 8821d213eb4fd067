core_sources += files(
  'build.c', 'config.c', 'digest.c', 'dockerfile.c', 'draft.c', 'image.c', 'import.c', 'inventory.c',
  'owners.c', 'sources.c', 'standin.c', 'workdir.c',
)

helpers += {'agent-cage-unpack': {
  'sources': files(
    'config.c', 'owners.c', 'unpack/blobs.c', 'unpack/outline.c', 'unpack/choose.c', 'unpack/layers.c',
    'unpack/main.c', 'unpack/pack.c', 'unpack/place.c', 'unpack/tar.c',
  ),
  'dependencies': [base, dependency('libarchive')],
}}
