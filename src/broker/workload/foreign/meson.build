core_sources += files(
  'attribution.c', 'inputs.c', 'last_call.c', 'model_calls.c', 'output.c', 'own_tools.c',
  'tool_port.c', 'workload.c',
)

# Static, so that it runs in any image.
helpers += {'agent-cage-inside': {
  'sources': files('inside.c'),
  'include_directories': includes,
  'link_args': ['-static-pie', '-s'],
  'override_options': unsanitised,
}}
