#include "evidence/transcript/traffic.h"

#include <string.h>

#include "base/text.h"

enum { URL_CHARACTERS = 400, BODY_BYTES = 1024 };

static const json_t *member_of(const json_t *holder, const char *name, const char *suffix)
{
	OWNED(str) char *key = string_format("%s%s", name, suffix);

	return json_object_get(holder, key);
}

/* Only the unfolded form has all that the event holds of it. */
static void add_body(struct page *page, const json_t *holder, const char *name)
{
	OWNED(buffer) struct buffer body = page_text_of(holder, name);
	const char *text = buffer_text(&body);
	const json_t *size = member_of(holder, name, "Size");
	bool unfolded = page->form == TRANSCRIPT_UNFOLDED;
	bool is_binary = memchr(text, 0, body.length) || member_of(holder, name, "Base64");
	size_t shown = unfolded ? body.length : text_prefix_bytes(text, body.length, BODY_BYTES);

	if (is_binary && !unfolded)
		shown = 0;
	if (size || shown < body.length)
		page_printf(page, STYLE_DIM, "(%s%lld bytes)", is_binary ? "binary, " : "",
			    size ? json_integer_value(size) : (long long)body.length);
	page_add_value(page, STYLE_DIM, "stored as ", member_of(holder, name, "Stored"));
	page_add_value(page, STYLE_DIM, "the world's ", member_of(holder, name, "Source"));
	if (page_is_compact(page) && shown) {
		page_add_first_line(page, STYLE_DIM, &body);
		return;
	}

	bool is_cut = shown && (size || shown < body.length);

	buffer_truncate(&body, shown);
	buffer_add_text(&body, is_cut ? "…" : "");
	page_add_lines(page, STYLE_PLAIN, &body);
}

static void add_target(struct page *page, const json_t *holder)
{
	OWNED(buffer) struct buffer url = page_text_of(holder, "url");

	page_add_member(page, STYLE_BOLD, "", holder, "method");
	page_add_cut(page, STYLE_PLAIN, &url, page_is_compact(page) ? URL_CHARACTERS : url.length);
}

static void add_headers(struct page *page, const json_t *holder, bool wanted)
{
	if (!wanted || !json_object_get(holder, "headers"))
		return;
	page_new_line(page);
	page_add_member(page, STYLE_DIM, "headers ", holder, "headers");
}

void traffic_print_request(struct page *page, const json_t *act)
{
	const json_t *args = json_object_get(act, "args");

	add_target(page, args);
	add_body(page, args, "body");
	add_headers(page, args, !page_is_compact(page));
}

void traffic_print_response(struct page *page, const json_t *result)
{
	page_add_member(page, json_get_bool(result, "ok", true) ? STYLE_GREEN : STYLE_YELLOW,
			"HTTP ", result, "status");
	add_body(page, result, "output");
	add_headers(page, result, page->form == TRANSCRIPT_UNFOLDED);
}

void traffic_print_connection(struct page *page, const json_t *connection)
{
	if (json_get_bool(connection, "setup", false))
		page_add_word(page, STYLE_DIM, "(setup)");
	if (!json_object_get(connection, "url")) {
		page_add_member(page, STYLE_BOLD, "", connection, "host");
		page_add_member(page, STYLE_PLAIN, "port ", connection, "port");
	}
	add_target(page, connection);
	page_add_member(page, STYLE_DIM, "service ", connection, "service");
	page_add_member(page, STYLE_PLAIN, "HTTP ", connection, "status");
	page_add_member(page, STYLE_YELLOW, "", connection, "reason");
	add_body(page, connection, "sent");
	add_headers(page, connection, !page_is_compact(page));
	if (page_is_compact(page) || !json_string_length(json_object_get(connection, "received")))
		return;
	page_new_line(page);
	page_add_word(page, STYLE_DIM, "received");
	add_body(page, connection, "received");
}
