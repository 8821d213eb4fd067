/* For a file that another host may make or remove, as on NFS. */
#pragma once

/*
 * Makes the next look at `path` see whether it is there now. Otherwise NFS answers from its cache
 * for up to a minute. There it costs a request to the server.
 */
void refresh_path(const char *path);
