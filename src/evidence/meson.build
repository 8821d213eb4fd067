core_sources += files(
  'ledger/anchors.c', 'ledger/commit.c', 'ledger/for_git.c',
  'ledger/ledger.c', 'ledger/ledger_view.c',
  'ledger/merkle.c', 'ledger/note.c', 'ledger/signer.c',
  'log/chain.c', 'log/events.c', 'log/lines.c', 'log/listing.c', 'log/lock.c', 'log/run.c',
  'log/runs.c', 'log/stored_name.c', 'log/worlds.c',
  'transcript/acts.c', 'transcript/entries.c', 'transcript/folds.c', 'transcript/page.c',
  'transcript/model_calls.c', 'transcript/pieces.c',
  'transcript/traffic.c', 'transcript/transcript.c', 'transcript/wrapper.c',
  'verify/audit.c', 'verify/hasher.c', 'verify/problems.c', 'verify/scene.c', 'verify/strays.c',
  'verify/verification.c', 'verify/verify.c',
)
# Ed25519 is in nettle's companion library.
core_dependencies += dependency('hogweed')
