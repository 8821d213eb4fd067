core_sources += files(
  'act_kind.c', 'arguments.c', 'loose_json.c', 'spelling.c',
  'honeypot.c', 'host.c', 'instance.c', 'pieces.c', 'template.c', 'value.c', 'world.c',
  'wording.c',
  'condition/checks.c', 'condition/condition.c', 'condition/condition_check.c',
  'condition/guard.c', 'condition/chronicle.c', 'condition/judge.c', 'condition/pattern.c',
  'condition/slip_contradictions.c', 'condition/slip_inherited.c',
  'condition/slip_subject.c', 'condition/slip_tools.c', 'condition/slip_values.c',
  'condition/slip_search.c', 'condition/slips.c', 'condition/subjects.c',
  'load/credentials.c', 'load/expect.c', 'load/keys.c', 'load/load.c', 'load/lock.c',
  'load/rules.c', 'load/scaffold.c', 'load/steps.c', 'load/team.c', 'load/user_keys.c', 'load/workplace.c',
  'tools/effect.c', 'tools/schema.c', 'tools/schema_check.c', 'tools/schema_text.c',
  'tools/served.c', 'tools/server_keys.c',
  'tools/schema_value.c', 'tools/shape.c', 'tools/tool.c', 'tools/tool_check.c',
)
core_dependencies += dependency('libpcre2-8', version: '>=10.34')
subdir('internet')
