core_sources += files('bundle.c', 'entries.c', 'gvisor.c', 'network.c', 'runsc.c', 'system.c', 'transfer.c')
core_sources += files(
  'witness/calls.c', 'witness/changes.c', 'witness/escapes.c', 'witness/network.c', 'witness/opens.c',
  'witness/point.c', 'witness/processes.c', 'witness/programs.c', 'witness/witness.c',
)

# The guest's first program. Like the launcher, whose code it shares, it is static and uses libc only.
helpers += {'agent-cage-guest': {
  'sources': files(
    'guest/changes.c', 'guest/commands.c', 'guest/entries.c', 'guest/keeper.c', 'guest/main.c',
    'guest/carrier.c', 'guest/links.c', 'guest/mounts.c', 'guest/users.c',
  ),
  'c_args': libc_args,
  'include_directories': includes,
  'link_with': launcher_core,
  'link_args': ['-static-pie'] + libc_link_args,
  'override_options': unsanitised,
}}
