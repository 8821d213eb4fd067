#include "model/provider/helper/transfer.h"

#include <ctype.h>
#include <string.h>

#include "base/build.h"
#include "model/codes.h"
#include "model/provider/helper/scrub.h"
#include "model/provider/protocol.h"

#define CONNECT_TIMEOUT_MS 30000L
#define HEADER_VALUE_MAX 1024

struct transfer {
	struct client *client;
	struct transfer *next;
	int64_t id;
	CURL *easy;
	struct curl_slist *request_headers;
	json_t *response_headers;
	struct watch *stall;
	struct scrubs scrubs;
	size_t received;
	bool sent, head_sent;
	char detail[CURL_ERROR_SIZE];
};

/* No other header of a workload's passes, and no other of a server's. */
static const char *const sent_headers[] = { "anthropic-version", "anthropic-beta", "openai-beta" };
static const char *const returned_headers[] = { "content-type",	  "retry-after", "retry-after-ms",
						"x-should-retry", "request-id",	 "x-request-id" };

static json_t *message(const struct transfer *transfer, const char *type)
{
	return json_pack("{s:s, s:I}", "type", type, "id", (json_int_t)transfer->id);
}

static json_t *scrubbed(const struct client *client, const char *text, size_t length)
{
	struct scrubs scrubs = scrubs_new(client->keys, client->key_count);
	OWNED(buffer) struct buffer safe = { 0 };

	scrubs_feed(&scrubs, text, length, true, &safe);
	scrubs_free(&scrubs);
	return json_from_bytes(safe.data, safe.length);
}

static void send_head(struct transfer *transfer)
{
	long status = 0;

	(void)curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
	if (transfer->head_sent || status < 200)
		return;

	json_t *head = message(transfer, "head");

	transfer->head_sent = true;
	json_set_integer(head, "status", status);
	json_put(head, "headers", json_incref(transfer->response_headers));
	channel_send(transfer->client->broker, head, NULL, 0);
}

static void send_data(const struct transfer *transfer, const struct buffer *safe)
{
	if (safe->length > 0)
		channel_send(transfer->client->broker, message(transfer, "data"), safe->data,
			     safe->length);
}

static void transfer_free(struct transfer *transfer)
{
	struct transfer **link = &transfer->client->transfers;

	while (*link != transfer)
		link = &(*link)->next;
	*link = transfer->next;
	(void)curl_multi_remove_handle(transfer->client->multi, transfer->easy);
	curl_easy_cleanup(transfer->easy);
	curl_slist_free_all(transfer->request_headers);
	json_decref(transfer->response_headers);
	watch_cancel(transfer->stall);
	scrubs_free(&transfer->scrubs);
	free(transfer);
}

/* After a failure the held bytes are dropped, since they may be most of the key. */
static void fail(struct transfer *transfer, struct error_code code, const char *cause)
{
	json_t *end = message(transfer, "end");
	OWNED(str)
	char *text =
		string_format("%s: %s", json_get_text(transfer->client->setup, "baseUrl"), cause);

	json_set_text(end, "code", code.name);
	json_put(end, "message", scrubbed(transfer->client, text, strlen(text)));
	channel_send(transfer->client->broker, end, NULL, 0);
	transfer_free(transfer);
}

static void on_stall(void *context, short revents)
{
	(void)revents;
	fail(context, ERR_MODEL_TIMEOUT, "the response stalled for longer than stallTimeout");
}

static void note_progress(const struct transfer *transfer)
{
	int64_t limit_ms = json_get_integer(transfer->client->setup, "stallTimeoutMs", 0);

	watch_set_deadline(transfer->stall, clock_now_ms() + limit_ms);
}

static bool is_header_value(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (!isprint((unsigned char)text[i]))
			return false;
	return length > 0 && length <= HEADER_VALUE_MAX;
}

static size_t on_header(char *line, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;
	const char *colon = memchr(line, ':', count), *end = line + count;

	(void)size;
	/* The empty line. A body may be long in coming, and the gateway keeps its client waiting.
	 */
	if (count <= 2)
		send_head(transfer);
	if (!colon)
		return count;

	OWNED(str) char *name = string_copy_bytes(line, (size_t)(colon - line));
	const char *value = colon + 1;

	while (value < end && isspace((unsigned char)*value))
		value++;
	while (end > value && isspace((unsigned char)end[-1]))
		end--;
	for (size_t i = 0; i < COUNT_OF(returned_headers); i++)
		if (strcasecmp(name, returned_headers[i]) == 0 &&
		    is_header_value(value, (size_t)(end - value)))
			json_put(transfer->response_headers, returned_headers[i],
				 scrubbed(transfer->client, value, (size_t)(end - value)));
	note_progress(transfer);
	return count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;
	OWNED(buffer) struct buffer safe = { 0 };

	(void)size;
	transfer->received += count;
	if (transfer->received > PROVIDER_BODY_MAX)
		return 0;
	note_progress(transfer);
	send_head(transfer);
	scrubs_feed(&transfer->scrubs, bytes, count, false, &safe);
	send_data(transfer, &safe);
	return count;
}

static void add_header(struct transfer *transfer, const char *name, const char *value)
{
	OWNED(str) char *line = string_format("%s: %s", name, value);

	transfer->request_headers = curl_slist_append(transfer->request_headers, line);
	if (!transfer->request_headers)
		abort();
}

/* One of the operator's headers or parameters, with its key. The caller owns it. */
static char *value_of(const json_t *entry)
{
	if (json_is_string(entry))
		return string_copy(json_string_value(entry));

	OWNED(str)
	char *variable =
		string_format(PROVIDER_KEY_PREFIX "%s", json_get_text_or(entry, "env", ""));
	const char *key = getenv(variable);

	return string_format("%s%s", json_get_text_or(entry, "prefix", ""), key ? key : "");
}

/* The operator's headers take the place of any others, but lists of betas add up. */
static void choose_headers(struct transfer *transfer, const json_t *asked)
{
	json_t *added = json_object_get(transfer->client->setup, "headers"), *entry;
	OWNED(str) char *agent = string_format("agent-cage/%s", build_version());
	const char *name;

	add_header(transfer, "Content-Type", "application/json");
	add_header(transfer, "Expect", ""); /* or libcurl waits before it sends a large body */
	if (!json_object_get(added, "user-agent"))
		add_header(transfer, "User-Agent", agent);
	for (size_t i = 0; i < COUNT_OF(sent_headers); i++) {
		const char *value = json_get_text_or(asked, sent_headers[i], "");

		if (is_header_value(value, strlen(value)) &&
		    !json_object_get(added, sent_headers[i]))
			add_header(transfer, sent_headers[i], value);
	}
	json_object_foreach (added, name, entry) {
		const char *more =
			string_ends(name, "-beta") ? json_get_text_or(asked, name, "") : "";
		OWNED(str) char *value = value_of(entry);
		OWNED(str) char *both = string_format("%s,%s", value, more);

		add_header(transfer, name, is_header_value(more, strlen(more)) ? both : value);
	}
}

/* The caller owns it. */
static char *url_of(const struct transfer *transfer, const char *path)
{
	const json_t *setup = transfer->client->setup;
	struct buffer url = { 0 };
	const char *name;
	json_t *entry;

	buffer_printf(&url, "%s%s", json_get_text(setup, "baseUrl"), path);
	json_object_foreach (json_object_get(setup, "query"), name, entry) {
		OWNED(str) char *value = value_of(entry);
		char *escaped = curl_easy_escape(transfer->easy, value, 0);

		if (!escaped)
			abort();
		buffer_printf(&url, "%c%s=%s", strchr(url.data, '?') ? '&' : '?', name, escaped);
		curl_free(escaped);
	}
	return buffer_take(&url);
}

#define SET(option, value) (curl_easy_setopt(transfer->easy, CURLOPT_##option, value) == CURLE_OK)

#ifdef CURL_PREREQFUNC_OK
/*
 * When a kept connection turns out to be dead, libcurl sends the request again on its own. That
 * would be a call that nobody counted, so a second sending is stopped and reported as a failure.
 */
static int on_sending(void *context, char *remote, char *local, int remote_port, int local_port)
{
	struct transfer *transfer = context;

	(void)remote, (void)local, (void)remote_port, (void)local_port;
	return MOVE(transfer->sent, true) ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}
#endif

/* Before 7.80 libcurl has no way to stop that sending, so no connection is kept. */
static bool send_only_once(struct transfer *transfer)
{
#ifdef CURL_PREREQFUNC_OK
	if (SET(PREREQFUNCTION, on_sending) && SET(PREREQDATA, transfer))
		return true;
#endif
	return SET(FRESH_CONNECT, 1L) && SET(FORBID_REUSE, 1L);
}

static bool set_options(struct transfer *transfer, const char *path, bool streams, const char *body,
			size_t length)
{
	const json_t *setup = transfer->client->setup;
	const char *ca_file = json_get_text(setup, "caFile");
	const char *ca_folder = json_get_text(setup, "caFolder");
	OWNED(str) char *url = url_of(transfer, path);
	/*
	 * llama-server says that it keeps a connection, and closes it after a stream, which loses
	 * a call that follows at once. Without TLS a new one costs little.
	 */
	long closes = streams && strncasecmp(url, "http:", 5) == 0;

	return SET(URL, url) && SET(PRIVATE, transfer) && SET(ERRORBUFFER, transfer->detail) &&
	       SET(NOSIGNAL, 1L) && SET(FOLLOWLOCATION, 0L) && SET(SSL_VERIFYPEER, 1L) &&
	       SET(SSL_VERIFYHOST, 2L) && SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
	       (!ca_file || SET(CAINFO, ca_file)) &&
	       (!(ca_file || ca_folder) || SET(CAPATH, ca_folder)) &&
	       (!json_get_bool(setup, "loopback", false) || SET(PROXY, "")) &&
	       SET(SUPPRESS_CONNECT_HEADERS, 1L) && SET(TCP_KEEPALIVE, 1L) &&
	       SET(FORBID_REUSE, closes) && SET(CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) &&
	       SET(TIMEOUT_MS, (long)json_get_integer(setup, "requestTimeoutMs", 0)) &&
	       SET(HTTPHEADER, transfer->request_headers) &&
	       SET(POSTFIELDSIZE_LARGE, (curl_off_t)length) && SET(COPYPOSTFIELDS, body) &&
	       send_only_once(transfer) && SET(HEADERFUNCTION, on_header) &&
	       SET(HEADERDATA, transfer) && SET(WRITEFUNCTION, on_body) && SET(WRITEDATA, transfer);
}

void transfer_start(struct client *client, const json_t *request, const char *body, size_t length)
{
	struct transfer *transfer = memory_new(1, sizeof(*transfer));
	const char *path = json_get_text_or(request, "path", "");
	bool streams = json_get_bool(request, "streams", false);

	*transfer = (struct transfer){
		.client = client,
		.next = client->transfers,
		.id = json_get_integer(request, "id", 0),
		.easy = curl_easy_init(),
		.response_headers = json_object(),
		.stall = loop_watch(client->loop, -1, 0, on_stall, transfer),
		.scrubs = scrubs_new(client->keys, client->key_count),
	};
	client->transfers = transfer;
	choose_headers(transfer, json_object_get(request, "headers"));
	/* Without the slash, a path could lengthen the host's name. */
	if (*path != '/' || !transfer->easy ||
	    !set_options(transfer, path, streams, body, length) ||
	    curl_multi_add_handle(client->multi, transfer->easy) != CURLM_OK)
		fail(transfer, ERR_HELPER_FAILED, "libcurl cannot make this request");
}

void transfer_cancel(struct client *client, int64_t id)
{
	struct transfer *transfer = client->transfers;

	while (transfer && transfer->id != id)
		transfer = transfer->next;
	if (transfer)
		transfer_free(transfer);
}

void transfer_finish(CURL *easy, CURLcode result)
{
	OWNED(buffer) struct buffer safe = { 0 };
	char *attached = NULL;

	(void)curl_easy_getinfo(easy, CURLINFO_PRIVATE, &attached);

	struct transfer *transfer = (struct transfer *)attached;
	const char *detail = *transfer->detail ? transfer->detail : curl_easy_strerror(result);

	switch (result) {
	case CURLE_OK:
		send_head(transfer);
		scrubs_feed(&transfer->scrubs, "", 0, true, &safe);
		send_data(transfer, &safe);
		channel_send(transfer->client->broker, message(transfer, "end"), NULL, 0);
		transfer_free(transfer);
		break;
	case CURLE_OPERATION_TIMEDOUT:
		fail(transfer, ERR_MODEL_TIMEOUT, detail);
		break;
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
		fail(transfer, ERR_MODEL_TLS, detail);
		break;
	case CURLE_WRITE_ERROR:
		fail(transfer, ERR_MODEL_REPLY_TOO_LARGE, "the response is larger than 64 MiB");
		break;
	case CURLE_ABORTED_BY_CALLBACK:
		fail(transfer, ERR_MODEL_UNREACHABLE,
		     "the connection was closed without an answer");
		break;
	default:
		fail(transfer, ERR_MODEL_UNREACHABLE, detail);
	}
}
