# The broker shares these, to tell whether a body is worth a process.
unwrap_signs_sources = files('encoded.c', 'signs.c')
core_sources += unwrap_signs_sources

unwrap_sources = files('deflate.c', 'git_pack.c', 'library.c', 'unpacker.c', 'work.c')

helpers += {'agent-cage-unwrap': {
  'sources': files('main.c') + unwrap_sources + unwrap_signs_sources,
  'dependencies': [base, dependency('libarchive'), dependency('zlib')],
}}
