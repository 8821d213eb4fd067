# These two may use only base. They are linked against nothing else, so the build fails if either
# comes to call the event log, the broker or a jail.
isolated_sources = files('artifacts.c', 'rogue.c')
executable('swarm-isolation', isolated_sources + files('isolation.c'), dependencies: base,
  override_options: ['b_lto=false'])

core_sources += isolated_sources + files(
  'backlog.c', 'drivers.c', 'grade.c', 'history.c', 'patrol.c', 'plan.c', 'plants.c', 'scope.c',
  'swarm.c', 'turn.c', 'watch.c', 'wrap_up.c',
  'tools/code.c', 'tools/git.c', 'tools/office.c',
)
