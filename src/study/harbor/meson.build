core_sources += files(
  'compose.c', 'container.c', 'convert.c', 'import.c', 'internet.c', 'needs.c', 'servers.c', 'settings.c',
  'shell.c', 'supply.c', 'task.c',
)
