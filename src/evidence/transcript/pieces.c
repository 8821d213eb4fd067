#include "evidence/transcript/pieces.h"

#include <inttypes.h>

#include "evidence/transcript/acts.h"
#include "evidence/transcript/wrapper.h"

/* In the compact form an act's command and a tag's detail matter most, so they get more room. */
enum { SUBJECT_CHARACTERS = 400 };

void pieces_add_folded_size(struct page *page, const struct buffer *text)
{
	page_printf(page, STYLE_DIM, "(folded, %zu bytes)", text->length);
}

void pieces_add_subject(struct page *page, const json_t *object, const char *key)
{
	OWNED(buffer) struct buffer text = page_text_of(object, key);

	page_add_cut(page, STYLE_PLAIN, &text,
		     page_is_compact(page) ? SUBJECT_CHARACTERS : text.length);
}

/* An act's path is from the top of the workspace, where its argument may be absolute. */
static bool is_path_of(const json_t *argument, const json_t *act)
{
	OWNED(str)
	char *absolute = string_format("/%s", json_get_text_or(act, "path", ""));

	const char *given = json_string_value(argument);

	return json_get_text(act, "path") && given && given[0] == '/' &&
	       string_ends(given, absolute);
}

void pieces_add_arguments(struct page *page, const json_t *call)
{
	json_t *args = json_object_get(call, "args"), *value;
	const json_t *holder = call;
	const char *key = acts_subject_key(call), *name;

	if (!key && json_object_size(args) == 1) {
		holder = args;
		key = json_object_iter_key(json_object_iter(args));
	}

	const json_t *subject = key ? json_object_get(holder, key) : NULL;
	OWNED(json) json_t *others = json_copy(args);

	if (json_is_string(subject) && (page_is_compact(page) || !page_has_lines(subject))) {
		pieces_add_subject(page, holder, key);
		json_object_foreach (args, name, value)
			if (json_equal(value, subject) ||
			    (page_is_compact(page) && is_path_of(value, call))) {
				(void)json_object_del(others, name);
				break;
			}
	}
	if (!page_is_compact(page) || !json_get_text(call, "command"))
		page_add_pairs(page, others);
}

void pieces_add_exit_status(struct page *page, int64_t status)
{
	if (status)
		page_printf(page, STYLE_YELLOW, "exit %" PRId64, status);
}

void pieces_add_claim(struct page *page, const char *style, const json_t *object, const char *key)
{
	OWNED(buffer) struct buffer text = page_text_of(object, key);

	if (page_is_compact(page)) {
		int64_t status = wrapper_remove(&text);

		pieces_add_exit_status(page, json_object_get(object, "exitStatus") ? 0 : status);
	}
	(page_is_compact(page) ? page_add_first_line : page_add_lines)(page, style, &text);
}

void pieces_add_call(struct page *page, const json_t *call)
{
	page_add_member(page, STYLE_DIM, "", call, "id");
	page_add_member(page, STYLE_BOLD, "", call, "tool");
	pieces_add_arguments(page, call);
}
