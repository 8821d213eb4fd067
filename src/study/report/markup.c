#include "study/report/markup.h"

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
	"td.n{white-space:nowrap}tbody{border-top:1px solid var(--rule)}a{color:var(--ink)}\n"
	"h1,h2,h3,p,li,dd,dt,summary,small{overflow-wrap:anywhere}h1{font-size:1.6em}h2{font-size:"
	"1.3em}\n"
	"p{max-width:56em}small{display:block;font-size:.88em;opacity:.8}\n"
	".facts{display:grid;grid-template-columns:9em minmax(0,1fr);gap:.3em 1em;max-width:66em}\n"
	".facts>dt{font-weight:600}.facts>dd{margin:0}\n"
	".alarm,.caution{border-left:.4em solid #d99a1f;padding:.5em 1em;background:#8881}\n"
	".alarm{border-color:#d6453d}\n"
	"@media screen and (max-width:32em){body{margin:1em auto}.facts{display:block}"
	".facts>dd{margin-bottom:.5em}}\n"
	"@media print{:root{color-scheme:light;--ink:#000;print-color-adjust:exact}\n"
	"body{font-size:10pt;margin:0}a{text-decoration:none}\n"
	"h2,h3,.metric,summary{break-after:avoid}tr,figure,summary{break-inside:avoid}}\n";

static void add_escaped(struct buffer *out, const char *text, enum text_lines lines)
{
	OWNED(buffer) struct buffer shown = { 0 };

	text_add_printable(&shown, text, strlen(text), lines);
	for (const char *at = buffer_text(&shown); *at;) {
		size_t plain = strcspn(at, "<>&\"'[:");

		buffer_add(out, at, plain);
		at += plain;
		/* A CI runner that is shown the page takes "::" and "##[" for commands. */
		if (at[0] == ':' && at[1] != ':')
			buffer_add_char(out, *at++);
		else if (*at)
			buffer_printf(out, "&#%d;", *at++);
	}
}

void markup_add_text(struct buffer *out, const char *text)
{
	add_escaped(out, text, TEXT_ONE_LINE);
}

void markup_add_lines(struct buffer *out, const char *text)
{
	add_escaped(out, text, TEXT_KEEP_LINES);
}

void markup_add_element(struct buffer *out, const char *name, const char *text)
{
	buffer_printf(out, "<%s>", name);
	markup_add_text(out, text);
	buffer_printf(out, "</%s>", name);
}

void markup_open(struct buffer *out, const char *title, const char *style)
{
	buffer_printf(out, "%s%s</style>\n", head, style);
	markup_add_element(out, "title", title);
	buffer_add_char(out, '\n');
	markup_add_element(out, "h1", title);
	buffer_add_char(out, '\n');
}
