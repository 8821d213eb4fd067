# Not cmocka programs: tests/cage runs them.
executable('jail-driver', 'driver.c', dependencies: core)
executable('mount-check', 'mount_check.c', '../../../src/cage/layout.c',
  '../../../src/cage/native/launcher/check.c', '../../../src/cage/native/launcher/support.c',
  include_directories: includes,
)
