# The filters are compiled now, so libseccomp is needed only to build.
filter_generator = executable('generate-filters', 'native/filter/generate.c',
  c_args: '-D_GNU_SOURCE',
  include_directories: includes,
  dependencies: dependency('libseccomp', version: '>=2.5', native: true),
  native: true,
  override_options: ['b_sanitize=none'],
)

generated = {}
foreach part : ['filters', 'numbers']
  generated += {part: custom_target(part,
    output: part + '.c',
    command: [filter_generator, host_machine.cpu_family(), part],
    capture: true,
  )}
endforeach

core_sources += generated['numbers']
core_sources += files(
  'boundary.c', 'command.c', 'dns.c', 'file_user.c', 'files.c', 'jail.c', 'layer.c', 'layout.c',
  'lifecycle.c', 'lineage.c', 'package_copy.c', 'plan.c', 'stream.c', 'trees.c',
  'native/launcher/wire.c', 'native/native.c', 'native/remedy.c',
  'native/witness/network.c', 'native/witness/paths.c', 'native/witness/peek.c',
  'native/witness/syscall.c', 'native/witness/witness.c',
  'witness/addresses.c', 'witness/common.c', 'witness/report.c', 'witness/watched.c',
)

# With musl, where there is one, the launcher is a tenth of the size and starts in a third of the time.
musl = host_machine.cpu_family() + '-linux-musl'
system = meson.get_external_property('sys_root', '') + '/usr'
libc_args = []
libc_link_args = []
if get_option('musl') and import('fs').is_file(system / 'lib' / musl / 'rcrt1.o')
  # musl has no fortified functions, so the compiler's own traps stand in.
  libc_args = ['-isystem', system / 'include' / musl] + cc.get_supported_arguments(
    '-fsanitize=bounds,object-size', '-fsanitize-undefined-trap-on-error')
  libc_link_args = ['-B' + system / 'lib' / musl, '-L' + system / 'lib' / musl]
endif

# Static, to start fast, and so never sanitised: a sanitizer needs /proc, threads and ptrace.
unsanitised = ['b_sanitize=none', 'b_coverage=false']
launcher_core = static_library('launcher', generated['filters'], 'layout.c',
  'native/launcher/cgroup.c', 'native/launcher/check.c', 'native/launcher/confine.c',
  'native/launcher/init.c', 'native/launcher/landlock.c', 'native/launcher/main.c',
  'native/launcher/network.c', 'native/launcher/owners.c', 'native/launcher/root.c',
  'native/launcher/runsc.c', 'native/launcher/serve.c', 'native/launcher/support.c',
  'native/launcher/warden.c', 'native/launcher/wire.c',
  c_args: libc_args,
  include_directories: includes,
  override_options: unsanitised,
)
launcher = {
  'sources': files('native/launcher/protections.c'),
  'include_directories': includes,
  'link_with': launcher_core,
  'link_args': ['-static-pie'] + libc_link_args,
  'override_options': unsanitised,
}
helpers += {'agent-cage-launcher': launcher}

# Launchers that lack a protection, for the tests of the gates. `ninja mutants` makes them, as
# src/cage/launcher-without-NAME. They are never built by default, and never installed.
left_out = {'read-only-mounts-and-check': ['READ_ONLY_MOUNTS', 'MOUNT_CHECK']}
foreach id : [
  'PID_NAMESPACE', 'NETWORK_NAMESPACE', 'IPC_NAMESPACE', 'UTS_NAMESPACE', 'CGROUP_NAMESPACE',
  'PRIVATE_ROOT', 'READ_ONLY_MOUNTS', 'MASKS', 'DISK_LIMIT', 'PROCESS_LIMIT', 'INIT_SHIELD',
  'LANDLOCK', 'SECCOMP', 'NO_NEW_PRIVS', 'NO_CAPABILITIES', 'CLOSED_DESCRIPTORS', 'NEW_SESSION',
  'SIGNAL_RESET', 'RLIMITS', 'MEMORY_WATCHDOG', 'WALL_CLOCK', 'BROKER_WATCH',
]
  left_out += {'-'.join(id.to_lower().split('_')): [id]}
endforeach

mutants = []
foreach name, ids : left_out
  bits = []
  foreach id : ids
    bits += 'PROTECTION_BIT(@0@)'.format(id)
  endforeach
  mutants += executable('launcher-without-' + name, kwargs: launcher + {
    'c_args': '-DLEFT_OUT=' + '|'.join(bits),
    'build_by_default': false,
  })
endforeach

subdir('gvisor')
subdir('image')
subdir('contract')
