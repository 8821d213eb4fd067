core_sources += files('web.c')
