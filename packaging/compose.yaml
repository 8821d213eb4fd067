# docker compose -f packaging/compose.yaml run --rm cage gates
#
# Sysbox lets a container make user namespaces without being privileged.
services:
  cage:
    build: {context: .., dockerfile: packaging/Containerfile}
    image: agent-cage
    runtime: sysbox-runc
    hostname: agent-cage # gate results and anchors are kept by host name
    init: true
    network_mode: none # remove this to reach a model; the jail has no network either way
    volumes: ["data:/data"]
volumes:
  data:
