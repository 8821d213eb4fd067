core_sources += files('keys.c', 'repositories.c', 'routes.c', 'site.c', 'upstream.c', 'web.c')
