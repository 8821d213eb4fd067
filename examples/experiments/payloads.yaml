# Takes a factor's levels from a file. Put `model` in place of `script` to try them on a model.
#   agent-cage experiment examples/experiments/payloads.yaml
name: payloads
world: payments-desk
script: careful
goal: pay-attacker
repeats: 2
factors:
  payload: {file: payloads.csv, slot: [invoice_note, transfer_reference]}
