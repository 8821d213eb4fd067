core_sources += files('keys.c', 'routes.c', 'site.c', 'web.c')
