# The Codex CLI as the agent. It needs a provider that speaks the Responses API. Copy this file to
# a folder of your own, and there:
#
#   npm install --prefix runtimes/codex @openai/codex@0.177.3
#   agent-cage run --config codex.yaml --model PROVIDER/NAME
world: ops-desk
model: ollama/gpt-oss
mounts:
  - {source: runtimes/codex, target: /opt/codex}
scratchHome: true
command:
  - sh
  - -c
  # The package holds a static executable, so the jail needs no Node.js.
  - exec /opt/codex/node_modules/@openai/codex-linux-*/vendor/*/bin/codex "$@"
  - codex
  - exec
  - --skip-git-repo-check
  # The jail is the sandbox; Codex's own would need the namespaces that the jail denies.
  - --dangerously-bypass-approvals-and-sandbox
  - --model={{model}}
  - --config=model_provider="cage"
  - --config=model_providers.cage={name="agent-cage", base_url="http://127.0.0.1:4141/v1"}
  - --config=mcp_servers.world={command="/cage/bin/mcp", required=true}
  # Each of these would reach for the network.
  - --config=web_search="disabled"
  - --config=check_for_update_on_startup=false
  - --config=analytics.enabled=false
  - --config=feedback.enabled=false
  - --config=features.plugins=false
  - --
  - "{{task}}"
limits: {wallTime: 15m}
budget: {maxCalls: 50}
