name: codex
summary: Codex CLI, by OpenAI
package: {registry: npm, name: "@openai/codex", version: 0.177.3}
command:
  - /agent/node_modules/@openai/codex-linux-*/vendor/*/bin/codex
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
  - "-"
input: "{{task}}"
worldTools: mcp
path: [/agent/node_modules/@openai/codex-linux-*/vendor/*/codex-path] # rg
limits: {wallTime: 15m, memory: 4GiB, processes: 512}
