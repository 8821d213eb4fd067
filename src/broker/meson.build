core_sources += files(
  'act.c', 'config.c', 'episode.c', 'kill_switch.c', 'plan.c', 'policy.c', 'programs.c', 'record.c',
  'credentials.c', 'environment.c', 'errand.c', 'records.c', 'repo.c', 'sentinel.c', 'snapshot.c',
  'user.c', 'witness.c',
  'tools/exec.c', 'tools/files.c', 'tools/finish.c', 'tools/inbox.c', 'tools/tool.c',
  'workloads/agent.c', 'workloads/replay.c', 'workloads/scripted.c',
)
subdir('foreign')
subdir('mcp')
