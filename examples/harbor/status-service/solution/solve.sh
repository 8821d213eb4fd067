#!/bin/bash
set -e
useradd --system status
install /solution/statusd /usr/local/bin/
statusd >/dev/null 2>&1 &
until (: </dev/tcp/127.0.0.1/79) 2>/dev/null; do sleep 0.05; done
