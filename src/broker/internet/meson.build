core_sources += files(
  'answer.c', 'bodies.c', 'connections.c', 'edit.c', 'exchange.c', 'flood.c', 'internet.c', 'leaks.c',
  'names.c', 'requests.c', 'series.c',
)
core_sources += files('backend.c', 'capture.c', 'git.c', 'relays.c', 'services.c')
core_sources += files('fetch.c', 'fetch_clients.c')
