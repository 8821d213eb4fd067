core_sources += files(
  'dialogue.c', 'jailed_script.c', 'kill_switch.c', 'pipes.c', 'records.c', 'sentinel.c', 'server_command.c', 'user.c',
  'act/act.c', 'act/applier.c', 'act/form.c', 'act/pipeline.c', 'act/reading.c',
  'act/tools/builtin.c', 'act/tools/exec.c', 'act/tools/files.c', 'act/tools/finish.c', 'act/tools/inbox.c',
  'episode/doubts.c', 'episode/gaps.c', 'episode/exposure.c', 'episode/letters.c',
  'episode/config.c', 'episode/credentials.c', 'episode/environment.c', 'episode/episode.c',
  'episode/plan.c', 'episode/policy.c', 'episode/programs.c', 'episode/lifecycle.c', 'episode/outcome.c', 'episode/prepare.c', 'episode/recorder.c', 'episode/repo.c', 'episode/repo_commit.c', 'episode/secrets.c',
  'episode/machine.c', 'episode/mount_keys.c', 'episode/mounts.c', 'episode/setup.c', 'episode/shortage.c', 'episode/side_model.c',
  'episode/snapshot.c', 'episode/warnings.c', 'episode/witness.c',
  'guard/approval.c', 'guard/approval_desk.c', 'guard/approval_question.c',
  'guard/answer.c', 'guard/decide.c', 'guard/keys.c', 'guard/program.c', 'guard/question.c',
  'guard/recorded.c', 'guard/resident.c',
  'internet/unwrap.c',
  'workload/model.c', 'workload/replay.c', 'workload/script.c',
)
subdir('agent')
subdir('control')
subdir('internet')
subdir('monitor')
subdir('steps')
subdir('tool_server')
subdir('workload/foreign')
subdir('workload/harness')
subdir('workload/mcp')
