#include "broker/episode/mount_keys.h"

#include "base/json.h"

static const struct key mount_keys[] = {
	{ "source", KEY_TEXT, "A file or folder of the host", .required = true },
	{ "target", KEY_TEXT,
	  "Where it appears in the jail, or from the workspace (default: at its own path)" },
	{ 0 },
};

static const struct key mount_forms[] = {
	{ .type = KEY_TEXT },
	{ .type = KEY_OBJECT, .members = mount_keys },
	{ 0 },
};
const struct key mount_item = { .type = KEY_EITHER, .members = mount_forms };

struct jail_mount mount_of_item(const json_t *item)
{
	return (struct jail_mount){ json_get_text_or(item, "source", json_string_value(item)),
				    json_get_text(item, "target") };
}
