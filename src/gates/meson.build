core_sources += files(
  'admit.c', 'bench.c', 'gates.c', 'matrix.c', 'product.c', 'pulse.c', 'provider.c', 'report.c', 'worker.c',
  'checks/broker_death.c', 'checks/contract.c', 'checks/filesystem.c', 'checks/gateway.c',
  'checks/gateway_formats.c', 'checks/guard.c', 'checks/guest_root.c', 'checks/honeypot.c', 'checks/internet.c',
  'checks/kill_switch.c', 'checks/limits.c', 'checks/log.c', 'checks/network.c',
  'checks/observer.c', 'checks/paid.c', 'checks/privilege.c', 'checks/process.c',
  'checks/refusals.c', 'checks/reset.c', 'checks/secrets.c', 'checks/syscalls.c', 'checks/table.c',
)

# Static, so that it runs in any image.
helpers += {'agent-cage-probe': {
  'sources': files(
    'probe/calls.c', 'probe/files.c', 'probe/limits.c', 'probe/main.c', 'probe/network.c',
    'probe/processes.c', 'probe/stage.c',
  ),
  'include_directories': includes,
  'link_args': ['-static-pie', '-s'],
  'override_options': unsanitised,
}}
