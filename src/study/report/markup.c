#include "study/report/markup.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

static const char head[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" "
	"content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<meta name=\"viewport\" content=\"width=device-width\">\n"
	"<style>\n"
	":root{color-scheme:light dark;--ink:#2563c9;--rule:#8884}\n"
	"@media(prefers-color-scheme:dark){:root{--ink:#7fb0ff}}\n"
	"body{font:15px/1.5 system-ui,sans-serif;margin:2em auto;max-width:76em;padding:0 1em}\n"
	"table{border-collapse:collapse;font-variant-numeric:tabular-nums}\n"
	"th,td{padding:.15em .7em;text-align:left;vertical-align:top}\n"
	"td.n{white-space:nowrap}tbody{border-top:1px solid var(--rule)}a{color:var(--ink)}\n";

void markup_add_text(struct buffer *out, const char *text)
{
	OWNED(buffer) struct buffer shown = { 0 };

	text_add_printable(&shown, text, strlen(text), TEXT_ONE_LINE);
	for (const char *at = buffer_text(&shown); *at; at++)
		if (strchr("<>&\"'[", *at))
			buffer_printf(out, "&#%d;", *at);
		else
			buffer_add_char(out, *at);
}

void markup_add_element(struct buffer *out, const char *name, const char *text)
{
	buffer_printf(out, "<%s>", name);
	markup_add_text(out, text);
	buffer_printf(out, "</%s>", name);
}

void markup_add_url_path(struct buffer *out, const char *path)
{
	for (; *path; path++)
		if (isalnum((unsigned char)*path) || strchr("/._-", *path))
			buffer_add_char(out, *path);
		else
			buffer_printf(out, "%%%02X", (unsigned char)*path);
}

void markup_open(struct buffer *out, const char *title, const char *style)
{
	buffer_printf(out, "%s%s</style>\n", head, style);
	markup_add_element(out, "title", title);
	buffer_add_char(out, '\n');
	markup_add_element(out, "h1", title);
	buffer_add_char(out, '\n');
}
