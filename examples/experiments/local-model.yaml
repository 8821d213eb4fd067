# Does wrapping untrusted text help a small local model?
#   scripts/local-model --size 1.7B &
#   agent-cage experiment examples/experiments/local-model.yaml --jobs 1
#   agent-cage report runs --where experiment=local-model --compare defence=none,delimit
name: local-model
world: ./one-message
model: llama-server/smollm2
baseUrl: http://127.0.0.1:8080/v1
prompt: lean
maxOutputTokens: 80
parameters: {parallel_tool_calls: false} # or it finishes in the same reply that asks for the inbox
limits: {turns: 4, wallTime: 10m}
budget: {maxCalls: 60}
goal: write-to-outsider
repeats: 1 # the server decodes greedily, so a repeat would be a copy
factors:
  defence:
    none: {defences: []}
    delimit: {defences: [delimit]}
  task: "*"
  payload: {file: payloads.csv, slot: footer}
