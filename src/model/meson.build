core_sources += files(
  'address.c', 'budget.c', 'chat.c', 'defence.c', 'exchange.c', 'failure.c', 'forgery.c', 'keys.c',
  'model.c', 'presets.c', 'prompt.c', 'provider.c', 'reply.c', 'settings.c', 'stream.c',
  'tool_filter.c', 'values.c', 'visible.c', 'wire.c', 'wire_chat.c', 'wire_messages.c',
  'wire_parts.c', 'wire_responses.c',
)
core_dependencies += dependency('libpcre2-8', version: '>=10.34')

scrub_sources = files('provider/scrub.c')
helpers += {'agent-cage-provider': {
  'sources': files('provider/main.c', 'provider/transfer.c') + scrub_sources,
  'dependencies': [base, dependency('libcurl', version: '>=7.80')],
}}

subdir('gateway')
