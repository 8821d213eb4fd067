/*
 * Each line of input is a TOML file in base64. Each line of output is its value, after a trip
 * through our YAML writer and reader, or else the code of its error.
 */
#include <stdio.h>
#include <string.h>

#include "base/document.h"
#include "base/text.h"
#include "base/toml.h"
#include "base/yaml_write.h"

static void convert(const char *line, struct buffer *out)
{
	OWNED(buffer) struct buffer text = { 0 }, yaml = { 0 };
	OWNED(document) struct document again = { 0 };
	OWNED(json) json_t *wrapper = json_object();
	struct error err = { .code = "BAD_BASE64" };
	json_t *value = NULL;

	if (!text_parse_base64(line, strcspn(line, "\n"), &text) ||
	    !toml_parse("test.toml", buffer_text(&text), text.length, &value, &err)) {
		buffer_printf(out, "\"%s\"", err.code);
		return;
	}
	json_put(wrapper, "value", value);
	yaml_add(&yaml, wrapper);
	if (document_parse(&again, "test.yaml", yaml.data, yaml.length, &err))
		json_add_ascii(out, json_object_get(again.root, "value"));
	else
		buffer_printf(out, "\"%s\"", err.code);
}

int main(void)
{
	OWNED(str) char *line = NULL;
	size_t room = 0;

	while (getline(&line, &room, stdin) > 0) {
		OWNED(buffer) struct buffer out = { 0 };

		convert(line, &out);
		(void)puts(buffer_text(&out));
	}
	return 0;
}
