unit_tests += {
  'honeypot': files('test_honeypot.c'),
  'world': files('test_world.c'),
}
