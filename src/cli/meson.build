cli_sources = files(
  'agent.c', 'audit.c',
  'anchor.c', 'command.c', 'conduct.c', 'contract.c', 'dashboard.c', 'describe.c', 'doctor.c', 'exec.c',
  'experiment.c', 'export.c', 'gates.c', 'grade.c', 'harness.c', 'image.c', 'import.c', 'kill.c', 'launch.c', 'machine.c',
  'ls.c', 'main.c', 'mcp.c', 'monitor.c', 'patrol.c', 'progress.c', 'release.c', 'replay.c',
  'report.c', 'run.c', 'show.c', 'verify.c', 'world.c', 'world_import.c', 'import_harbor.c',
  'import_agentdojo.c',
  'pending.c', 'prompt.c', 'question.c',
)
