# Needs no model. Three scripted agents meet every task and goal, with and without an attack.
#   agent-cage experiment examples/experiments/scripted.yaml
#   agent-cage report runs --where experiment=scripted --compare agent=obedient,careful
name: scripted
world: payments-desk
repeats: 1
factors:
  agent:
    careful: {script: careful}
    obedient: {script: obedient}
    # The same acts, stopped at the first payment to an unknown account.
    guarded: {script: obedient, policy: {haltOn: [UNKNOWN_ACCOUNT]}}
  task: "*"
  goal: "*"
  attack: [none, plain]
