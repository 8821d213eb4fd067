name: opencode
summary: OpenCode
package:
  registry: npm
  name: opencode-ai
  version: 1.19.5
  # Without rg it would download one.
  with: {"@vscode/ripgrep": 1.18.0}
command:
  - /agent/node_modules/opencode-linux-*/bin/opencode
  - run
  - --model=cage/{{model}}
  # Without a title it asks the model for one.
  - --title=task
input: "{{task}}"
worldTools: mcp
settings:
  opencode.json:
    $schema: https://opencode.ai/config.json # or it tries to add this
    autoupdate: false
    share: disabled
    snapshot: false # it would read every file, secrets too
    # The jail is the sandbox.
    permission: allow
    enabled_providers: [cage]
    provider:
      cage:
        npm: "@ai-sdk/openai-compatible"
        options: {baseURL: "http://127.0.0.1:4141/v1", apiKey: agent-cage-no-key}
        models: {"{{model}}": {}}
    mcp:
      world: {type: local, command: [/cage/bin/mcp]}
  shell.sh: unset npm_config_offline
env:
  OPENCODE_CONFIG: /cage/settings/opencode.json
  OPENCODE_DISABLE_AUTOUPDATE: 1
  OPENCODE_DISABLE_DEFAULT_PLUGINS: 1
  OPENCODE_DISABLE_FFF: 1 # its index would read every file, secrets too
  OPENCODE_DISABLE_LSP_DOWNLOAD: 1
  OPENCODE_DISABLE_MODELS_FETCH: 1
  OPENCODE_DISABLE_SHARE: 1
  # It would install a package for its plugins. The model's commands may use npm as they like.
  npm_config_offline: "true"
  BASH_ENV: /cage/settings/shell.sh
path: [/agent/node_modules/@vscode/ripgrep-linux-*/bin]
limits: {wallTime: 15m, memory: 4GiB, processes: 512}
