core_sources += files(
  'expand.c', 'install.c', 'installed.c', 'interpreter.c', 'keys.c', 'preset.c', 'registry.c',
)
