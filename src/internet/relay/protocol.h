/* How agent-cage-relay is started, in a service's jail: RELAY_PATH MODE PORT. */
#pragma once

#define RELAY_HELPER "agent-cage-relay"
#define RELAY_FILE "bin/relay"
#define RELAY_PATH ("/cage/" RELAY_FILE)

/* Exits once the port accepts a connection. */
#define RELAY_WAIT "wait"
/* Does not pass on the end of its input, at which some web servers drop the request. */
#define RELAY_REQUEST "request"
/* Passes on the end of each direction. */
#define RELAY_STREAM "stream"
