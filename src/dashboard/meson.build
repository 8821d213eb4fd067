page_files = files(
  'page/address.js', 'page/audit.js', 'page/behind.js', 'page/lists.css', 'page/menus.js',
  'page/pairs.js', 'page/place.js', 'page/question.js', 'page/rates.js', 'page/study.css',
  'page/study.js', 'page/table.js',
  'page/index.html', 'page/icon.svg', 'page/base.css', 'page/views.css',
  'page/acts.js', 'page/api.js', 'page/app.js', 'page/approvals.js', 'page/failure.js',
  'page/changes.js', 'page/controls.js',
  'page/diff.js', 'page/dom.js', 'page/events.js', 'page/experiments.js', 'page/folds.js',
  'page/format.js', 'page/gates.js', 'page/marks.js', 'page/outline.js', 'page/run.js', 'page/runs.js',
  'page/gates.css',
  'page/finder.js', 'page/journey.js', 'page/model_calls.js', 'page/parts.js', 'page/run.css',
  'page/timeline.js',
  'page/sidebar.js', 'page/swarm.js', 'page/transcript.js',
)
# This runs on the machine that builds, so it cannot link `base`. It needs only the tables of these
# sources, and the linker drops their other functions.
make_constants = executable('make-constants',
  'make_constants.c', event_sources, '../base/invisible.c', '../base/keys.c',
  c_args: ['-D_GNU_SOURCE', '-Wno-missing-field-initializers', '-ffunction-sections', '-fdata-sections'],
  link_args: '-Wl,--gc-sections',
  include_directories: includes,
  dependencies: dependency('jansson', native: true),
  native: true,
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
constants = custom_target('constants', output: 'constants.js', capture: true, command: make_constants)
page_source = custom_target('page', input: [page_files, constants], output: 'page.c',
  capture: true, command: [find_program('embed.sh'), '@INPUT@'])

helpers += {'agent-cage-dashboard': {
  'sources': [page_source] + files(
    'audits.c', 'facets.c', 'run_row.c', 'search.c',
    'access.c', 'api.c', 'approvals.c', 'catalog.c', 'change.c', 'figures.c', 'jobs.c', 'launches.c',
    'gate_results.c',
    'log_pages.c', 'main.c', 'offers.c', 'server.c', 'work.c',
  ),
  'dependencies': [dependency('libmicrohttpd', version: '>=0.9.71')],
}}
helpers_with_core += 'agent-cage-dashboard'
