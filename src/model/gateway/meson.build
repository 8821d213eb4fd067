core_sources += files('allow_list.c', 'gateway.c', 'history.c', 'pin.c')

helpers += {'agent-cage-gateway': {
  'sources': files('server/confine.c', 'server/main.c'),
  'dependencies': [base, dependency('libmicrohttpd', version: '>=0.9.71')],
}}
