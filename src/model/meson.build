core_sources += files('keys.c')

if fs.exists('gateway/meson.build')
  subdir('gateway')
endif
