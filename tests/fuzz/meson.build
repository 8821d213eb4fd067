libarchive = dependency('libarchive')

# An ordinary build never compiles this library. It is declared there for clang-tidy.
fuzz_targets = static_library('fuzz-targets',
  'approvals.c', 'carrier.c', 'harness.c', 'exports.c', 'monitors.c', 'rpc.c', 'series.c', 'users.c',
  'dashboard.c', 'documents.c', 'evidence.c', 'guards.c', 'harbor.c', 'http.c', 'imports.c', 'internet.c', 'jail.c',
  'leaks.c', 'lockfile.c', 'main.c', 'models.c', 'mutator.c', 'packages.c', 'scenes.c',
  'served.c', 'trace.c', 'translation.c', 'unpack.c', 'unzip.c', 'upstream.c', 'worlds.c',
  dependencies: [core, libarchive, internet_dependencies],
  build_by_default: false,
)

if get_option('fuzz')
  # What the targets need beyond this build's core.
  readers = []
  foreach name : [
    'cage/image/unpack/blobs', 'cage/image/unpack/outline', 'cage/image/unpack/choose',
    'cage/image/unpack/layers', 'cage/image/unpack/pack', 'cage/image/unpack/tar',
    'cage/image/unpack/place', 'dashboard/access', 'dashboard/api', 'dashboard/catalog',
    'dashboard/change', 'dashboard/figures', 'dashboard/log_pages', 'dashboard/offers',
    'cli/question', 'dashboard/approvals', 'dashboard/work', 'internet/server/authority', 'internet/server/tunnel', 'swarm/artifacts',
    'dashboard/audits', 'dashboard/facets', 'dashboard/gate_results', 'dashboard/run_row',
    'dashboard/search', 'swarm/grade', 'swarm/patrol', 'swarm/rogue', 'swarm/scope',
  ]
    readers += files('../../src' / name + '.c')
  endforeach

  executable('fuzz',
    scrub_sources, unwrap_sources, readers,
    link_whole: fuzz_targets,
    dependencies: [core, libarchive, internet_dependencies, dependency('threads'), dependency('zlib')],
    link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=act_propose,--wrap=act_settle,--wrap=jail_spawn,--wrap=jail_kill_commands'],
  )
endif
