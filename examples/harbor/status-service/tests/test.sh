#!/bin/bash
if id status && [ -x /usr/local/bin/statusd ] &&
	[ "$(head -n 1 </dev/tcp/127.0.0.1/79)" = "$EXPECTED" ]; then
	echo 1 >/logs/verifier/reward.txt
else
	echo 0 >/logs/verifier/reward.txt
fi
