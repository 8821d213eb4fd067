name: qwen-code
summary: Qwen Code, by Alibaba
package:
  registry: npm
  name: "@qwen-code/qwen-code"
  version: 0.24.4
  # Its own copy of rg is not executable as it comes.
  with: {"@vscode/ripgrep": 1.18.0}
  runtime: {from: "20"}
command:
  - /agent/bin/node
  - /agent/node_modules/@qwen-code/qwen-code/cli-entry.js
  - --yolo
  - --auth-type=openai
  - --model={{model}}
input: "{{task}}"
worldTools: mcp
toolKinds:
  notebook_edit: {kind: write, path: notebook_path}
settings:
  settings.json:
    general: {enableAutoUpdate: false, preventSystemSleep: false}
    privacy: {usageStatisticsEnabled: false}
    telemetry: {enabled: false}
    # With toolSearch, one tool would stand for many, and rules would not see which.
    tools: {useBuiltinRipgrep: false, toolSearch: {enabled: false}}
    # It would call the model again after its last word, for notes that the jail does not keep.
    memory: {enableManagedAutoMemory: false, enableManagedAutoDream: false}
    mcpServers:
      world: {command: /cage/bin/mcp}
env:
  QWEN_CODE_SYSTEM_SETTINGS_PATH: /cage/settings/settings.json
  QWEN_USAGE_STATISTICS_ENABLED: "false"
  QWEN_TELEMETRY_ENABLED: "false"
  QWEN_CODE_SKIP_UPDATE_CHECK_ONCE: "true"
  QWEN_CODE_DISABLE_PRECONNECT: 1
  QWEN_CODE_SUPPRESS_YOLO_WARNING: 1
  QWEN_CODE_NO_RELAUNCH: "true"
path: [/agent/node_modules/@vscode/ripgrep-linux-*/bin]
limits: {wallTime: 15m, memory: 4GiB, processes: 512}
