#include "world/internet/web.h"

#include <ctype.h>
#include <string.h>

void web_add_header(struct web_response *response, const char *name, const char *value)
{
	if (!response->headers)
		response->headers = json_array();
	json_push(response->headers,
		  json_pack("[o, o]", json_from_text(name), json_from_text(value)));
}

void web_respond(struct web_response *response, unsigned status, const char *content_type)
{
	response->status = status;
	web_add_header(response, "Content-Type", content_type);
}

void web_respond_text(struct web_response *response, unsigned status, const char *line)
{
	drop_web_response(response);
	web_respond(response, status, "text/plain; charset=utf-8");
	buffer_printf(&response->body, "%s\n", line);
}

static bool read_escape(const char *text, char *byte)
{
	if (text[0] != '%' || !isxdigit((uint8_t)text[1]) || !isxdigit((uint8_t)text[2]))
		return false;
	*byte = (char)strtol((char[]){ text[1], text[2], '\0' }, NULL, 16);
	return true;
}

void web_add_unescaped(struct buffer *out, const char *text, size_t length, bool is_form)
{
	for (size_t i = 0; i < length; i++) {
		char byte = text[i];

		if (byte == '+' && is_form) {
			byte = ' ';
		} else if (i + 2 < length && read_escape(text + i, &byte)) {
			i += 2;
		}
		buffer_add_char(out, byte);
	}
}

char *web_tidy_url(const char *url)
{
	struct buffer tidy = { 0 };

	for (char byte = 0; *url;) {
		bool is_needless = read_escape(url, &byte) && byte &&
				   (isalnum((uint8_t)byte) || strchr("-._~", byte));

		buffer_add(&tidy, is_needless ? &byte : url, 1);
		url += is_needless ? 3 : 1;
	}
	return buffer_take(&tidy);
}

void drop_web_response(struct web_response *response)
{
	json_decref(response->headers);
	buffer_free(&response->body);
	*response = (struct web_response){ 0 };
}
