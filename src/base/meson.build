# From the binary's folder to the others, so that an installed tree can be moved.
up = '../'
foreach part : get_option('bindir').split('/')
  up += part == get_option('bindir').split('/')[0] ? '' : '../'
endforeach

base_headers = []
foreach library : [jansson, yaml, nettle]
  base_headers += library.partial_dependency(compile_args: true, includes: true)
endforeach

base_library = static_library('base',
  files(
    'account.c', 'buffer.c', 'build.c', 'channel.c', 'clock.c', 'confine.c', 'document.c',
    'error.c', 'file.c', 'hash.c', 'invisible.c', 'json.c', 'json_write.c', 'keys.c', 'keys_schema.c', 'loop.c',
    'memory.c', 'paths.c', 'radix.c', 'refresh.c', 'spawn.c', 'suspect.c', 'text.c', 'tree.c', 'tree_cache.c', 'typed.c',
    'units.c', 'yaml.c', 'yaml_write.c', 'toml.c', 'toml_word.c',
  ),
  c_args: [
    '-DAGENT_CAGE_VERSION="@0@"'.format(meson.project_version()),
    '-DBINDIR_TO_LIBEXECDIR="@0@"'.format(up + get_option('libexecdir')),
    '-DBINDIR_TO_DATADIR="@0@"'.format(up + get_option('datadir')),
  ],
  include_directories: includes,
  dependencies: base_headers,
)
base = declare_dependency(
  link_with: base_library,
  include_directories: includes,
  dependencies: [jansson, yaml, nettle, libm],
)
