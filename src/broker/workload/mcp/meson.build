core_sources += files('methods.c', 'peer.c', 'workload.c')
