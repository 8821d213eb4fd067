# Each folder adds to `unit_tests`: a name, and the files of one cmocka program.
unit_tests = {}
foreach folder : ['base', 'cage', 'evidence', 'world', 'model', 'broker', 'gateway', 'swarm', 'study']
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach

foreach name, sources : unit_tests
  test(name, executable('test-' + name, sources,
    dependencies: [core, cmocka],
    include_directories: include_directories('.'),
    build_by_default: false,
  ), timeout: 120)
endforeach
