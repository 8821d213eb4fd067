# An ordinary build never compiles this library. It is declared there for clang-tidy.
fuzz_targets = static_library('fuzz-targets',
  'documents.c', 'evidence.c', 'imports.c', 'jail.c', 'main.c', 'models.c', 'mutator.c', 'worlds.c',
  dependencies: core,
  build_by_default: false,
)

if get_option('fuzz')
  executable('fuzz',
    scrub_sources,
    link_whole: fuzz_targets,
    dependencies: core,
    link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=act_perform'],
  )
endif
