internet_sources = files('authority.c', 'reader.c', 'tunnel.c')
internet_dependencies = [base, dependency('gnutls', version: '>=3.6'),
  dependency('libmicrohttpd', version: '>=0.9.71')]

helpers += {'agent-cage-internet': {
  'sources': files('main.c', '../../cage/native/launcher/wire.c') + internet_sources,
  'dependencies': internet_dependencies,
}}
