#include "broker/server_command.h"

#include <string.h>

#include "cage/image/config.h"
#include "cage/image/image.h"
#include "cage/image/workdir.h"
#include "world/internet/site.h"
#include "world/load/workplace.h"
#include "world/template.h"

static void add_variables(struct names *env, const struct instance *instance, json_t *given,
			  json_t *of_image)
{
	const char *name;
	json_t *value;

	if (!json_object_get(given, "PATH") && !json_object_get(of_image, "PATH"))
		names_add(env, string_copy(JAIL_PATH_SETTING));
	json_object_foreach (of_image, name, value)
		if (!json_object_get(given, name) && workplace_may_set(name))
			names_add(env, string_format("%s=%s", name, json_string_value(value)));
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

const char *server_command_user(const json_t *definition)
{
	return json_get_text(json_object_get(definition, "machine"), "user");
}

bool server_command_image(const json_t *definition, char **folder, struct error *err)
{
	const char *name = json_get_text(definition, "image");

	return !name || image_resolve(name, NULL, folder, err);
}

bool server_command_furnish(const struct instance *instance, const json_t *definition,
			    struct jail_spec *spec, struct tree *files, struct error *err)
{
	const json_t *machine = json_object_get(definition, "machine");

	if (!json_is_object(machine)) {
		site_add_filled(files, instance, "");
		return true;
	}
	spec->workdir = json_get_text(machine, "workdir");
	spec->root = json_get_bool(machine, "root", false);
	if (spec->root)
		spec->boundary = JAIL_GVISOR;
	return (!spec->workdir || jail_workdir_check(spec->workdir, err)) &&
	       image_read_workdir(spec, files, err);
}

bool server_command_read(const struct instance *instance, const json_t *definition,
			 const char *image, struct names *argv, struct names *env,
			 struct error *err)
{
	const json_t *words = json_object_get(definition, "command");
	OWNED(image_config) struct image_config config = { 0 };
	OWNED(str) char *own = NULL;

	if (json_is_object(json_object_get(definition, "machine")) &&
	    (!server_command_image(definition, &own, err) ||
	     !image_read_config(own ?: image, &config, err)))
		return false;
	for (size_t i = 0; i < json_array_size(words); i++)
		names_add(argv, keys_scalar(json_array_get(words, i)));
	names_add(argv, NULL);
	add_variables(env, instance, json_object_get(definition, "env"), config.env);
	return true;
}
