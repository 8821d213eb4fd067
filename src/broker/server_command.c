#include "broker/server_command.h"

#include <string.h>

#include "cage/jail.h"
#include "world/template.h"

static void add_variables(struct names *env, const struct instance *instance, json_t *given)
{
	const char *name;
	json_t *value;

	if (!json_object_get(given, "PATH"))
		names_add(env, string_copy(JAIL_PATH_SETTING));
	json_object_foreach (given, name, value) {
		OWNED(str) char *text = keys_scalar(value);
		struct buffer setting = { 0 };

		buffer_printf(&setting, "%s=", name);
		(void)template_add(&(struct filler){ .values = instance->values }, &setting, text,
				   strlen(text));
		names_add(env, buffer_take(&setting));
	}
	names_add(env, NULL);
}

void server_command_read(const struct instance *instance, const json_t *definition,
			 struct names *argv, struct names *env)
{
	const json_t *words = json_object_get(definition, "command");

	for (size_t i = 0; i < json_array_size(words); i++)
		names_add(argv, keys_scalar(json_array_get(words, i)));
	names_add(argv, NULL);
	add_variables(env, instance, json_object_get(definition, "env"));
}
