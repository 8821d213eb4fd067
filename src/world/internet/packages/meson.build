core_sources += files(
  'apt.c', 'archive.c', 'fields.c', 'npm.c', 'package.c', 'packages.c', 'pins.c', 'pypi.c',
)
