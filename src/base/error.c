#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static void set_message(struct error *err, const char *text)
{
	size_t length = text_prefix_bytes(text, strlen(text), sizeof(err->message) - 1);

	memcpy(err->message, text, length);
	err->message[length] = '\0';
}

void error_fill(struct error *err, struct error_code code, const char *format, ...)
{
	char message[sizeof(err->message) + 8];
	int saved = errno;
	va_list args;

	va_start(args, format);
	(void)vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	set_message(err, message);
	(void)snprintf(err->code, sizeof(err->code), "%s", code.name);
	err->status = code.status;
	errno = saved;
}

void error_prepend(struct error *err, const char *format, ...)
{
	char context[512];
	char message[sizeof(context) + sizeof(err->message) + 2];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(context, sizeof(context), format, args);
	va_end(args);
	(void)snprintf(message, sizeof(message), "%s: %s", context, err->message);
	set_message(err, message);
}

void error_append(struct error *err, const char *format, ...)
{
	char message[sizeof(err->message) + 8];
	size_t used = strlen(err->message);
	va_list args;

	memcpy(message, err->message, used);
	va_start(args, format);
	(void)vsnprintf(message + used, sizeof(message) - used, format, args);
	va_end(args);
	set_message(err, message);
}

bool error_is(const struct error *err, struct error_code code)
{
	return strcmp(err->code, code.name) == 0;
}

int error_report(const struct error *err)
{
	OWNED(buffer) struct buffer line = { 0 };

	text_add_printable(&line, err->message, strlen(err->message), TEXT_ONE_LINE);
	(void)fprintf(stderr, "%s: %s\n", err->code, buffer_text(&line));
	return err->status;
}
