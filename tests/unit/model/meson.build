unit_tests += {
  'budget': files('test_budget.c'),
  'gemini': files('test_gemini.c', 'wire_grammar.c'),
  'model-defaults': files('test_defaults.c'),
  'model-failure': files('test_failure.c'),
  'model-settings': files('test_settings.c'),
  'prompt': files('test_prompt.c'),
  'queue': files('test_queue.c'),
  'reply': files('test_reply.c'),
  'scrub': files('test_scrub.c') + scrub_sources,
  'wire': files('test_wire.c', 'wire_grammar.c'),
}
