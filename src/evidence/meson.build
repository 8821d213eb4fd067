core_sources += files(
  'anchors.c', 'audit.c', 'chain.c', 'commit.c', 'events.c', 'ledger.c', 'ledger_view.c', 'lines.c',
  'listing.c', 'lock.c', 'merkle.c', 'note.c', 'problems.c', 'run.c', 'runs.c', 'scene.c',
  'signer.c', 'stored_name.c', 'strays.c', 'transcript.c', 'verification.c', 'verify.c', 'worlds.c',
)
# Ed25519 is in nettle's companion library.
core_dependencies += dependency('hogweed')
