core_sources += files('keys.c', 'repositories.c', 'routes.c', 'service_keys.c', 'site.c', 'upstream.c', 'web.c')
subdir('packages')
