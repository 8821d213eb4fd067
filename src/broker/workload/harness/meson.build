core_sources += files('call.c', 'link.c', 'message.c', 'tools.c', 'workload.c')

# Static, so that it runs in any image.
helpers += {'agent-cage-transfer': {
  'sources': files('transfer.c'),
  'include_directories': includes,
  'link_args': ['-static-pie', '-s'],
  'override_options': unsanitised,
}}
