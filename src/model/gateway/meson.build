core_sources += files(
  'allow_list.c', 'allowance.c', 'answer.c', 'bindings.c', 'count.c', 'denials.c', 'edits.c', 'gateway.c', 'history.c',
  'links.c', 'memo.c', 'passage.c', 'pin.c', 'record.c', 'relay.c', 'retries.c', 'route.c', 'steps.c',
  'turns.c', 'withheld.c',
)

helpers += {'agent-cage-gateway': {
  'sources': files('server/main.c'),
  'dependencies': [base, dependency('libmicrohttpd', version: '>=0.9.71')],
}}
