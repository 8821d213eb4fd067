core_sources += files('filter.c', 'gateway.c', 'news.c', 'pin.c', 'shapes.c')

helpers += {'agent-cage-gateway': {
  'sources': files('server/confine.c', 'server/main.c'),
  'dependencies': [base, dependency('libmicrohttpd', version: '>=0.9.71')],
}}
