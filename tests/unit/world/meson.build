unit_tests += {
  'act-kind': files('test_act_kind.c'),
  'honeypot': files('test_honeypot.c'),
  'judge': files('test_judge.c'),
  'world': files('test_world.c'),
}
