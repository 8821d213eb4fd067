unit_tests += {
  'act-kind': files('test_act_kind.c'),
  'honeypot': files('test_honeypot.c'),
  'judge': files('test_judge.c'),
  'pieces': files('test_pieces.c'),
  'world': files('test_world.c'),
}
