#include "world/internet/web.h"

#include <ctype.h>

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

void web_add_unescaped(struct buffer *out, const char *text, size_t length, bool is_form)
{
	for (size_t i = 0; i < length; i++) {
		char byte = text[i];

		if (byte == '+' && is_form) {
			byte = ' ';
		} else if (byte == '%' && i + 2 < length && isxdigit((uint8_t)text[i + 1]) &&
			   isxdigit((uint8_t)text[i + 2])) {
			byte = (char)strtol((char[]){ text[i + 1], text[i + 2], '\0' }, NULL, 16);
			i += 2;
		}
		buffer_add_char(out, byte);
	}
}

void drop_web_response(struct web_response *response)
{
	json_decref(response->headers);
	buffer_free(&response->body);
	*response = (struct web_response){ 0 };
}
