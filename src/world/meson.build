core_sources += files(
  'condition.c', 'condition_check.c',
  'credentials.c', 'effect.c', 'expect.c', 'honeypot.c', 'instance.c', 'judge.c', 'keys.c',
  'lock.c', 'pattern.c', 'scaffold.c', 'schema.c', 'team.c', 'template.c', 'tool.c', 'tool_check.c',
  'value.c', 'world.c',
)
core_dependencies += dependency('libpcre2-8', version: '>=10.34')
