project('agent-cage', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')

add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wconversion', '-Wformat=2', '-Wvla',
  '-Wmissing-prototypes', '-Wno-missing-field-initializers', language: 'c')

hardening = ['-fstack-protector-strong', '-fstack-clash-protection']
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  hardening += ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2']
endif
add_project_arguments(cc.get_supported_arguments(hardening), language: 'c')
add_project_link_arguments(
  cc.get_supported_link_arguments('-Wl,-z,relro', '-Wl,-z,now', '-Wl,--build-id=sha1'),
  language: 'c')

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', language: 'c')
  add_project_link_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

includes = include_directories('src')
jansson = dependency('jansson', version: '>=2.13')
yaml = dependency('yaml-0.1')
nettle = dependency('nettle')
libm = cc.find_library('m')

if cc.compiles('''#include <nettle/sha2.h>
    void finish(struct sha256_ctx *context, uint8_t *out) { sha256_digest(context, out); }''',
    dependencies: nettle, name: 'a digest takes no length, as from Nettle 4')
  add_project_arguments('-DDIGEST_TAKES_NO_LENGTH', language: 'c')
endif

subdir('src/base')

# Each folder adds to these three. `helpers` maps the name of an executable in libexec to the
# keyword arguments of executable(), with its files under `sources`. They are declared here so
# that they land beside agent-cage in the build tree.
core_sources = []
core_dependencies = [base]
helpers = {}
# The names of the helpers that link the core too.
helpers_with_core = []

subdir('src/event')
subdir('src/cage')
subdir('src/evidence')
subdir('src/world')
subdir('src/model')
subdir('src/internet/unwrap')
subdir('src/internet/server')
subdir('src/internet/relay')
subdir('src/broker')
subdir('src/study')
if not get_option('fuzz')
  subdir('src/gates')
  subdir('src/swarm')
  subdir('src/dashboard')
  subdir('src/cli')
endif

# The archive names no library, so that agent-cage can take static ones.
core_headers = base_headers
foreach library : core_dependencies
  core_headers += library.partial_dependency(compile_args: true, includes: true)
endforeach
core_library = static_library('core', core_sources, dependencies: core_headers)
core = declare_dependency(link_with: core_library, dependencies: core_dependencies)

subdir('tests/fuzz')
if get_option('fuzz')
  subdir_done()
endif

# Loading shared libraries takes longer than all the rest of the broker's start.
is_static = get_option('static_libraries') and get_option('b_sanitize') == 'none'
archives = []
foreach name : ['jansson', 'yaml', 'hogweed', 'nettle', 'gmp', 'pcre2-8', 'm']
  archives += cc.find_library(name, static: true, required: false)
  is_static = is_static and archives[-1].found()
endforeach

executable_settings = {'dependencies': core}
if is_static
  executable_settings = {
    'dependencies': core_headers + archives,
    'link_with': [core_library, base_library],
    'link_args': '-static-pie',
  }
endif
program = executable('agent-cage', cli_sources, install: true, kwargs: executable_settings)

foreach name, settings : helpers
  if name in helpers_with_core
    settings += {'dependencies': settings['dependencies'] + [core]}
  endif
  executable(name, kwargs: {
    'install': true,
    'install_dir': get_option('libexecdir') / 'agent-cage',
  } + settings)
endforeach

subdir('tests/gates')
executable('bench-floor', 'bench/floor.c', dependencies: dependency('threads'),
  build_by_default: false)
subdir('man')
subdir('packaging')

foreach folder : ['worlds', 'agents', 'images', 'schemas', 'examples']
  install_subdir(folder, install_dir: get_option('datadir') / 'agent-cage')
endforeach

install_subdir('integrations/agentdojo', install_dir: get_option('datadir') / 'agent-cage/integrations',
  exclude_directories: 'cage_agentdojo/__pycache__')

install_subdir('docs', install_dir: get_option('datadir') / 'doc/agent-cage')
install_data('README.md', 'SECURITY.md', 'LICENSE', install_dir: get_option('datadir') / 'doc/agent-cage')

cmocka = dependency('cmocka', required: false)
if cmocka.found()
  subdir('tests/unit')
endif
