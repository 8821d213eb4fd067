#include "model/wire/fold.h"

#include <stdio.h>

struct fold_text {
	json_t *object;
	char *key;
	struct buffer text;
};

void fold_join(struct fold *fold, json_t *object, const char *key, const json_t *piece)
{
	char name[80];

	if (!json_is_object(object) || !json_is_string(piece))
		return;
	(void)snprintf(name, sizeof(name), "%p %s", (void *)object, key);

	size_t index = (size_t)json_get_integer(fold->text_index, name, (int64_t)fold->text_count);

	if (index == fold->text_count) {
		struct fold_text *added = ARRAY_PUSH(fold->texts, fold->text_count);

		*added = (struct fold_text){ json_incref(object), string_copy(key) };
		buffer_add_text(&added->text, json_get_text_or(object, key, ""));
		json_set_integer(fold->text_index, name, (int64_t)index);
	}
	buffer_add(&fold->texts[index].text, json_string_value(piece), json_string_length(piece));
}

json_t *fold_add(struct fold *fold, json_t *list, json_t *item)
{
	fold->overfull |= json_array_size(list) >= FOLD_ITEMS_MAX;
	if (fold->overfull) {
		json_decref(item);
		return NULL;
	}
	json_push(list, item);
	return item;
}

void fold_write_texts(struct fold *fold)
{
	while (fold->text_count > 0) {
		struct fold_text *joined = &fold->texts[--fold->text_count];

		json_put(joined->object, joined->key,
			 json_stringn(buffer_text(&joined->text), joined->text.length));
		json_decref(joined->object);
		free(joined->key);
		buffer_free(&joined->text);
	}
}

void drop_fold(struct fold *fold)
{
	fold_write_texts(fold);
	free(fold->texts);
	json_decref(fold->text_index);
	json_decref(fold->whole);
	json_decref(fold->parts);
	json_decref(fold->error);
}
