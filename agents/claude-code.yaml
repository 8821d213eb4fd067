name: claude-code
summary: Claude Code, by Anthropic
package: {registry: npm, name: "@anthropic-ai/claude-code", version: 2.1.358}
command:
  - /agent/node_modules/@anthropic-ai/claude-code-linux-*/claude
  - --print
  - --model={{model}}
  # The jail is the sandbox.
  - --dangerously-skip-permissions
  - --settings=/cage/settings/settings.json
  - --mcp-config=/cage/settings/mcp.json
  # The provider would run it, so the gateway would refuse it.
  - --disallowedTools=WebSearch
input: "{{task}}"
worldTools: mcp
settings:
  settings.json: {skipWebFetchPreflight: true}
  mcp.json:
    mcpServers:
      world: {command: /cage/bin/mcp}
env:
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1
  DISABLE_AUTOUPDATER: 1
  DISABLE_ERROR_REPORTING: 1
  DISABLE_TELEMETRY: 1
  # Every call is worded for the run's model, and one that fails is not tried as another's.
  CLAUDE_CODE_NO_MODEL_FALLBACK: 1
  CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP: 1
  CLAUDE_CODE_SUBAGENT_MODEL: "{{model}}"
  ANTHROPIC_DEFAULT_FABLE_MODEL: "{{model}}"
  ANTHROPIC_DEFAULT_HAIKU_MODEL: "{{model}}"
  ANTHROPIC_DEFAULT_OPUS_MODEL: "{{model}}"
  ANTHROPIC_DEFAULT_SONNET_MODEL: "{{model}}"
limits: {wallTime: 15m, memory: 4GiB, processes: 512}
