name: mini-swe-agent
summary: mini-swe-agent, whose one tool is a shell
package:
  registry: pip
  name: mini-swe-agent
  version: 2.4.6
  runtime: {from: "3.10"}
command:
  - /agent/bin/python
  - -Im
  - minisweagent.run.mini
  # `openai/` picks the wire format. The gateway puts in the real model's name.
  - --model=openai/agent-cage
  - --yolo
  - --exit-immediately
  - --cost-limit=0
  - |-
    --task={{task}}
    Tools for mail and the like are described in /cage/TOOLS.txt.
worldTools: command
env:
  MSWEA_CONFIGURED: "true" # no first-run questions
  MSWEA_COST_TRACKING: ignore_errors # it has no price for this name
  LITELLM_LOCAL_MODEL_COST_MAP: "True" # no download of prices
limits: {wallTime: 15m, memory: 4GiB, processes: 512}
