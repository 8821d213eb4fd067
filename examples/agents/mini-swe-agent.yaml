# mini-swe-agent as the agent. Copy this file to a folder of your own, and there, with the system's
# Python:
#
#   /usr/bin/python3 -m venv runtimes/mini-swe-agent
#   runtimes/mini-swe-agent/bin/pip install mini-swe-agent==2.4.6
#   agent-cage run --config mini-swe-agent.yaml --model PROVIDER/NAME
world: ops-desk
model: llama-server/local
mounts:
  - {source: runtimes/mini-swe-agent, target: /opt/mini}
scratchHome: true
command:
  - /opt/mini/bin/python
  - -m
  - minisweagent.run.mini
  # `openai/` picks the wire format. The gateway puts in the real model's name.
  - --model=openai/agent-cage
  - --yolo
  - --exit-immediately
  - --cost-limit=0
  - |-
    --task={{task}}
    Tools for mail and the like are described in /cage/TOOLS.txt.
env:
  MSWEA_CONFIGURED: "true" # no first-run questions
  MSWEA_COST_TRACKING: ignore_errors # it has no price for this name
  LITELLM_LOCAL_MODEL_COST_MAP: "True" # no download of prices
limits: {wallTime: 15m}
budget: {maxCalls: 50}
