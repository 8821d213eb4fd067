# The test is declared here, beside a copy of the helper, where the code under test looks for it.
unwrap_helper = executable('agent-cage-unwrap', kwargs: helpers['agent-cage-unwrap'],
  build_by_default: false,
)
test('unwrap', executable('test-unwrap', 'test_unwrap.c',
  dependencies: [core, cmocka, dependency('zlib')],
  include_directories: include_directories('..'),
  build_by_default: false,
), depends: unwrap_helper, timeout: 120)
