#include "cage/image/config.h"

#include <limits.h>
#include <string.h>
#include <sys/utsname.h>

#include "cage/image/codes.h"
#include "cage/image/layout.h"

#define USER_MAX_BYTES 256

static bool is_text(const json_t *value, size_t max_bytes)
{
	return json_is_string(value) && json_string_length(value) <= max_bytes &&
	       strlen(json_string_value(value)) == json_string_length(value);
}

static bool check_env(json_t *env, struct error *err)
{
	const char *name;
	json_t *value;
	size_t bytes = 0;

	if (!json_is_object(env))
		return error_set(err, ERR_BAD_IMAGE, "its environment is not an object");
	json_object_foreach (env, name, value) {
		if (!name[0] || strchr(name, '=') || !is_text(value, SIZE_MAX))
			return error_set(err, ERR_BAD_IMAGE,
					 "'%.100s' in its environment is not a name with a text",
					 name);
		bytes += strlen(name) + json_string_length(value);
	}
	if (json_object_size(env) > IMAGE_ENV_MAX_NAMES || bytes > IMAGE_ENV_MAX_BYTES)
		return error_set(err, ERR_BAD_IMAGE,
				 "its environment has more than %d names or %d bytes",
				 IMAGE_ENV_MAX_NAMES, IMAGE_ENV_MAX_BYTES);
	return true;
}

bool image_check_config(const json_t *config, struct error *err)
{
	const json_t *user = json_object_get(config, "user");
	const json_t *workdir = json_object_get(config, "workdir");

	if (!config)
		return true;
	if (user && (!is_text(user, USER_MAX_BYTES) || !json_string_length(user)))
		return error_set(err, ERR_BAD_IMAGE, "its user is not a text of 1 to %d bytes",
				 USER_MAX_BYTES);
	if (workdir && (!is_text(workdir, PATH_MAX - 1) || json_string_value(workdir)[0] != '/'))
		return error_set(err, ERR_BAD_IMAGE, "its working folder is not an absolute path");
	return check_env(json_object_get(config, "env"), err);
}

void drop_image_config(struct image_config *config)
{
	json_decref(config->env);
	free(config->user);
	free(config->workdir);
}

const char *image_host_architecture(void)
{
	static struct utsname host;

	(void)uname(&host);
	if (string_is(host.machine, "x86_64"))
		return "amd64";
	return string_is(host.machine, "aarch64") ? "arm64" : host.machine;
}
