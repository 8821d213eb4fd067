core_sources += files('client.c', 'place.c', 'rpc.c', 'servers.c')
