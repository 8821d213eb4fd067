core_sources += files(
  'keys.c', 'model.c', 'settings.c',
  'conversation/chat.c', 'conversation/conversation.c', 'conversation/message.c',
  'conversation/prompt.c', 'conversation/recorded.c', 'conversation/shown.c',
  'defence/defence.c', 'defence/forgery.c', 'defence/tool_filter.c', 'defence/visible.c',
  'provider/additions.c', 'provider/defaults.c', 'provider/prices.c',
  'provider/address.c', 'provider/budget.c', 'provider/draw.c', 'provider/estimate.c', 'provider/exchange.c', 'provider/failure.c',
  'provider/pace.c', 'provider/queue.c',
  'provider/presets.c', 'provider/provider.c',
  'translate/offers.c', 'translate/stand_in.c', 'translate/step.c', 'translate/translation.c',
)
core_dependencies += dependency('libpcre2-8', version: '>=10.34')

scrub_sources = files('provider/helper/scrub.c')
helpers += {'agent-cage-provider': {
  'sources': files('provider/helper/main.c', 'provider/helper/transfer.c') + scrub_sources,
  'dependencies': [base, dependency('libcurl', version: '>=7.76')],
}}

subdir('gateway')
subdir('wire')
