core_sources += files(
  'campaign.c', 'compare.c', 'csv.c', 'experiment.c', 'html.c', 'manifest.c', 'payloads.c',
  'plan.c', 'query.c', 'render.c', 'report.c', 'sample.c', 'slurm.c', 'statistics.c', 'trial.c',
  'columns.c', 'origin.c', 'preview.c', 'workers.c',
)

subdir('traces')
subdir('monitor')
