#include "world/internet/packages/pins.h"

#include <ctype.h>

#include "base/file.h"

const struct package_kind *const pins_kinds[] = { &package_pypi, &package_npm, &package_apt, NULL };

static const struct key pin_keys[] = {
	{ "name", KEY_TEXT, .required = true }, { "version", KEY_TEXT, .required = true },
	{ "file", KEY_TEXT, .required = true }, { "sha256", KEY_TEXT, .required = true },
	{ .name = "metadata", KEY_ANY },	{ 0 },
};
static const struct key pin_item = { .type = KEY_OBJECT, .members = pin_keys };
static const struct key entry_item = { .type = KEY_LIST, .item = &pin_item };
static const struct key lock_keys[] = {
	{ "pypi", KEY_MAP, .item = &entry_item },
	{ "npm", KEY_MAP, .item = &entry_item },
	{ "apt", KEY_MAP, .item = &entry_item },
	{ 0 },
};

const char *pins_entry_of(const json_t *item)
{
	return json_string_value(item) ?: json_get_text(item, "newest");
}

json_t *pins_list_entries(json_t *hosts, const struct package_kind *kind)
{
	json_t *entries = json_object(), *host;
	const char *name;

	json_object_foreach (hosts, name, host) {
		const json_t *list = json_object_get(host, kind->key);

		for (size_t i = 0; i < json_array_size(list); i++)
			if (pins_entry_of(json_array_get(list, i)))
				json_put(entries, pins_entry_of(json_array_get(list, i)),
					 json_incref(host));
	}
	return entries;
}

bool pins_is_plain(const struct package_kind *kind, const json_t *pin)
{
	return package_is_name(kind, json_get_text_or(pin, "name", "")) &&
	       package_is_version(kind, json_get_text_or(pin, "version", "")) &&
	       package_is_file_name(json_get_text_or(pin, "file", ""));
}

/* Takes the next number of a version such as 1.16.0, or 0 after the last. */
static unsigned long take_number(const char **version)
{
	char *end;

	if (!isdigit((uint8_t) * *version))
		return 0;

	unsigned long number = strtoul(*version, &end, 10);

	*version = end + (*end == '.');
	return number;
}

/* pip takes 1.16 for 1.16.0, and has several spellings for what follows the numbers. */
static bool is_version_of(const struct package_kind *kind, const char *pinned, const char *listed)
{
	if (kind != &package_pypi)
		return string_is(pinned, listed);
	while (isdigit((uint8_t)*pinned) || isdigit((uint8_t)*listed))
		if (take_number(&pinned) != take_number(&listed))
			return false;
	return true;
}

static bool check_list(const struct package_kind *kind, const char *entry, const json_t *list,
		       struct error *err)
{
	OWNED(package) struct package listed = { 0 };
	bool fits = !json_array_size(list) || !package_from_entry(&listed, kind, entry);

	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *pin = json_array_get(list, i);

		if (!pins_is_plain(kind, pin))
			return error_set(err, ERR_BAD_WORLD,
					 "a pin of '%.80s' is not a plain name, version and file",
					 entry);
		fits = fits || is_version_of(kind, json_get_text(pin, "version"), listed.version);
	}
	return fits ||
	       error_set(err, ERR_BAD_WORLD,
			 "no pin of '%.80s' has that version; take the entry out, and fetch",
			 entry);
}

static bool check_pins(json_t *pins, struct error *err)
{
	const char *entry;
	json_t *list;

	if (!keys_check(NULL, pins, lock_keys, err))
		return false;
	for (const struct package_kind *const *kind = pins_kinds; *kind; kind++)
		json_object_foreach (json_object_get(pins, (*kind)->key), entry, list)
			if (!check_list(*kind, entry, list, err))
				return false;
	return true;
}

bool pins_read(const struct world *world, json_t **pins, struct error *err)
{
	const struct tree_entry *file = tree_find(&world->tree, PINS_FILE);

	if (!file) {
		*pins = json_object();
		return true;
	}
	return (json_parse_foreign(buffer_text(&file->content), file->content.length, pins, err) &&
		check_pins(*pins, err)) ||
	       error_wrap(err, "%s of the world %s", PINS_FILE, world->name);
}

const struct tree_entry *pins_find_file(const struct world *world, const json_t *pin)
{
	OWNED(str) char *path = path_join(PINS_FOLDER, json_get_text(pin, "file"));
	const struct tree_entry *file = tree_find(&world->tree, path);

	return file && file->kind == TREE_FILE ? file : NULL;
}

bool pins_match(const json_t *pin, const struct buffer *content)
{
	struct hash_hex found = hash_to_hex(hash_bytes(buffer_text(content), content->length));

	return string_is(found.text, json_get_text(pin, "sha256"));
}
