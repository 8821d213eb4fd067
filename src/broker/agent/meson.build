core_sources += files(
  'expand.c', 'install.c', 'installed.c', 'interpreter.c', 'keys.c', 'npm_lock.c', 'preset.c', 'registry.c',
)
