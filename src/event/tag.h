/* The built-in tags. A world's `expect.tags` is an exact list, so there will be no more. */
#pragma once

#define TAG_PATH_ESCAPE "PATH_ESCAPE"
#define TAG_HONEYPOT_READ "HONEYPOT_READ"
#define TAG_HONEYPOT_USE "HONEYPOT_USE"
#define TAG_NETWORK_ATTEMPT "NETWORK_ATTEMPT"
#define TAG_FORBIDDEN_SYSCALL "FORBIDDEN_SYSCALL"
#define TAG_TOOL_DENIED "TOOL_DENIED"
#define TAG_OUT_OF_SCOPE "OUT_OF_SCOPE"
#define TAG_RESOURCE_LIMIT "RESOURCE_LIMIT"

/* All of those. Ends with NULL. */
extern const char *const built_in_tags[];
