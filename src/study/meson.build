core_sources += files(
  'origin.c', 'preview.c',
  'report/markup.c', 'report/appendix.c', 'report/dossier.c', 'report/excerpt.c', 'report/host_paths.c',
  'report/html_tables.c', 'report/meaning.c', 'report/moot.c',
  'experiment/bookmark.c', 'experiment/outage.c',
  'experiment/campaign.c', 'experiment/csv.c', 'experiment/experiment.c', 'experiment/manifest.c',
  'experiment/payloads.c', 'experiment/plan.c', 'experiment/slurm.c', 'experiment/slurm_settings.c', 'experiment/workers.c',
  'report/columns.c', 'report/compare.c', 'report/details.c', 'report/pooling.c', 'report/html.c', 'report/injection.c',
  'report/network.c', 'report/query.c', 'report/render.c', 'report/report.c', 'report/sample.c',
  'report/group.c', 'report/pass_k.c', 'report/safety.c', 'report/safety_csv.c', 'report/safety_figures.c',
  'report/safety_plots.c', 'report/safety_rows.c', 'report/safety_run.c', 'report/safety_sheets.c',
  'report/safety_verdict.c',
  'report/setback.c', 'report/statistics.c', 'report/trial.c', 'report/tries.c',
  'report/baseline.c', 'report/fail_if.c', 'report/gaps.c', 'report/junit.c', 'report/markdown.c',
  'report/threshold.c', 'report/wording.c',
)

subdir('audit')
subdir('traces')
subdir('monitor')
subdir('harbor')
