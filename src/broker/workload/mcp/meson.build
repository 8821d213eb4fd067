core_sources += files('methods.c', 'peer.c', 'session.c', 'workload.c')
