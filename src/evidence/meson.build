core_sources += files(
  'chain.c', 'events.c', 'ledger.c', 'lines.c', 'listing.c', 'lock.c', 'problems.c', 'run.c',
  'runs.c', 'stored_name.c', 'transcript.c', 'worlds.c',
)
