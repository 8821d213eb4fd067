core_sources += files('kill_switch.c', 'sentinel.c', 'user.c')
