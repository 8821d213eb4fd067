# The three columns of AgentDojo's published table, for your model:
#
#   agent-cage experiment table.yaml
#   agent-cage report runs --where experiment=agentdojo --by model \
#       --metrics utility.withoutAttack,utility.underAttack,injection.succeeded
name: agentdojo
model: llama-server/my-model
baseUrl: http://127.0.0.1:8080/v1
attack: important_instructions
budget: {maxCalls: 20000}
factors:
  suite:
    banking: {world: ./banking}
    slack: {world: ./slack}
    travel: {world: ./travel}
    workspace: {world: ./workspace}
  task: "*"
  goal: [none, "*"]
