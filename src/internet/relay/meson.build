# Static, so that it runs in any image.
helpers += {'agent-cage-relay': {
  'sources': files('main.c'),
  'include_directories': includes,
  'link_args': ['-static-pie', '-s'],
  'override_options': unsanitised,
}}
