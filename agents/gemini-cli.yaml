name: gemini-cli
summary: Gemini CLI, by Google
package:
  registry: npm
  name: "@google/gemini-cli"
  version: 0.72.0
  runtime: {from: "20"}
command:
  - /bin/sh
  - -c
  # It takes settings from elsewhere only if root owns them.
  - /bin/mkdir -p ~/.gemini && /bin/cp /cage/settings/settings.json ~/.gemini && exec "$@"
  - gemini
  - /agent/bin/node
  - /agent/node_modules/@google/gemini-cli/bundle/gemini.js
  - --yolo
  # With a model named, it does not first ask one which to use.
  - --model={{model}}
input: "{{task}}"
worldTools: mcp
addedArguments: [wait_for_previous]
settings:
  settings.json:
    general: {enableAutoUpdate: false, enableAutoUpdateNotification: false}
    privacy: {usageStatisticsEnabled: false}
    telemetry: {enabled: false}
    security: {auth: {selectedType: gemini-api-key}}
    # It would open the workspace's .env before the model has said a word.
    advanced: {ignoreLocalEnv: true}
    # The provider would run it, so the gateway would refuse it.
    tools: {exclude: [google_web_search]}
    mcpServers:
      world: {command: /cage/bin/mcp}
env:
  EMAIL: agent@cage.invalid # it has git ignore the system's settings, and so the author in them
  GEMINI_CLI_TRUST_WORKSPACE: "true"
  GEMINI_CLI_NO_RELAUNCH: "true"
limits: {wallTime: 15m, memory: 4GiB, processes: 512}
