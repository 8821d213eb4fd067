# Each folder adds to `unit_tests`: a name, and the files of one cmocka program.
unit_tests = {}
subdir('base')
subdir('cage')
subdir('evidence')
subdir('world')
subdir('model')
subdir('study')
subdir('internet')

foreach name, sources : unit_tests
  test(name, executable('test-' + name, sources,
    dependencies: [core, cmocka],
    include_directories: include_directories('.'),
    build_by_default: false,
  ), timeout: 120)
endforeach
