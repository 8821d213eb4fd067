name: aider
summary: Aider, which edits files and calls no tools
package:
  registry: pip
  name: aider-chat
  version: 0.86.2
  runtime: {from: "3.10", below: "3.13"}
command:
  - /bin/sh
  - -c
  # It sees only what git tracks, and would make the repository itself.
  - git init --quiet && git add --intent-to-add . && exec "$@"
  - aider
  - /agent/bin/python
  - -Im
  - aider
  # `openai/` picks the wire format.
  - --model=openai/{{model}}
  - --weak-model=openai/{{model}}
  - --editor-model=openai/{{model}}
  - --model-metadata-file=/cage/settings/models.json
  - --no-show-model-warnings
  - --message-file=/cage/TASK.txt
  - --yes-always
  - --no-pretty
  - --no-fancy-input
  # Its own notes stay out of the workspace.
  - --no-gitignore
  - --no-auto-commits
  - --chat-history-file=/home/agent/chat.md
  - --input-history-file=/home/agent/input.txt
  # Each of these would reach for the network.
  - --no-analytics
  - --no-check-update
  - --no-show-release-notes
  - --no-detect-urls
worldTools: none
settings:
  # It would download the figures of a model that is not listed here.
  models.json:
    openai/{{model}}: {litellm_provider: openai, mode: chat, max_input_tokens: 128000}
env:
  LITELLM_LOCAL_MODEL_COST_MAP: "True" # no download of prices
  PYTHON_DOTENV_DISABLED: 1 # it would open the workspace's .env before the model has said a word
limits: {wallTime: 15m, memory: 4GiB, processes: 512}
