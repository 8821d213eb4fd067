/*
 * One HTTP request to the provider, and the messages that carry its response to the broker.
 *
 * Runs in:  the provider process.
 * Hostile:  the server, and the values of a relayed request's headers.
 */
#pragma once

#include <curl/curl.h>

#include "base/channel.h"

/* What all transfers share. */
struct client {
	struct loop *loop;
	struct channel *broker;
	CURLM *multi;
	json_t *setup; /* the broker's setup message */
	const char **keys;
	size_t key_count;
	struct transfer *transfers;
};

void transfer_start(struct client *client, const json_t *request, const char *body, size_t length);
void transfer_cancel(struct client *client, int64_t id);

/* Reports and frees a transfer that libcurl has finished with. */
void transfer_finish(CURL *easy, CURLcode result);
