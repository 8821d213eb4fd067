core_sources += files('errand.c', 'readiness.c', 'reward.c', 'steps.c', 'verifier.c')

# Static, so that it runs in any image, and loads nothing that an agent can replace.
helpers += {'agent-cage-verifier': {
  'sources': files('inside.c'),
  'include_directories': includes,
  'link_args': ['-static-pie', '-s'],
  'override_options': unsanitised,
}}
