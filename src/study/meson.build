core_sources += files(
  'compare.c', 'html.c', 'manifest.c', 'query.c', 'render.c', 'report.c', 'sample.c', 'statistics.c',
  'trial.c',
)

foreach part : ['traces', 'monitor']
  if fs.exists(part / 'meson.build')
    subdir(part)
  endif
endforeach
