#include "study/harbor/container.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "cage/image/config.h"
#include "cage/image/image.h"
#include "cage/image/make.h"

void drop_container(struct container *container)
{
	char *texts[] = { container->name,   container->context,     container->dockerfile,
			  container->pulled, container->workdir,     container->user,
			  container->image,  container->image_folder };
	json_t *values[] = { container->args,	 container->env,   container->entrypoint,
			     container->command, container->ports, container->health };

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		free(texts[i]);
	for (size_t i = 0; i < COUNT_OF(values); i++)
		json_decref(values[i]);
	*container = (struct container){ 0 };
}

/* Joins continued lines, and skips comments and empty ones. Returns where the next starts. */
static const char *read_instruction(const char *at, struct buffer *line)
{
	for (bool goes_on = true; goes_on && *at;) {
		size_t length = strcspn(at, "\n"), indent = strspn(at, " \t\r"), end = length;

		while (end > indent && strchr(" \t\r", at[end - 1]))
			end--;
		if (end > indent && at[indent] != '#') {
			size_t start = line->length ? 0 : indent;

			goes_on = at[end - 1] == '\\';
			buffer_add(line, at + start, end - goes_on - start);
		}
		at += length + (at[length] == '\n');
	}
	return at;
}

static json_t *read_words(const char *text)
{
	OWNED(json) json_t *words = NULL;
	struct error ignored;
	bool is_list = text[0] == '[' && json_parse_foreign(text, strlen(text), &words, &ignored);

	for (size_t i = 0; i < json_array_size(words); i++)
		is_list &= json_is_string(json_array_get(words, i));
	return is_list ? MOVE(words, NULL)
		       : json_pack("[s, s, o]", "/bin/sh", "-c", json_from_text(text));
}

json_t *container_read_port(const char *text)
{
	char *end;
	long port = strtol(text, &end, 10);

	end += strncasecmp(end, "/tcp", strlen("/tcp")) == 0 ? strlen("/tcp") : 0;
	return json_integer(strchr(" \t", *end) && port > 0 && port <= UINT16_MAX ? port : 0);
}

static void read_ports(const char *text, json_t *ports)
{
	for (; *text; text += strcspn(text, " \t"), text += strspn(text, " \t"))
		json_push(ports, container_read_port(text));
}

/* False if only a build can tell what the instruction does. */
static bool take_instruction(struct container *stage, const char *name, const char *rest)
{
	bool is_literal = !strpbrk(rest, "$\"'\\");

	if (strcasecmp(name, "WORKDIR") == 0) {
		free(MOVE(stage->workdir, string_copy(rest)));
		return is_literal && rest[0] == '/';
	}
	if (strcasecmp(name, "USER") == 0) {
		free(MOVE(stage->user, string_copy(rest)));
		return is_literal;
	}
	if (strcasecmp(name, "ENTRYPOINT") == 0)
		json_decref(MOVE(stage->entrypoint, read_words(rest)));
	else if (strcasecmp(name, "CMD") == 0)
		json_decref(MOVE(stage->command, read_words(rest)));
	else if (strcasecmp(name, "EXPOSE") == 0)
		read_ports(rest, stage->ports);
	else
		return strcasecmp(name, "LABEL") == 0;
	return true;
}

bool container_read_dockerfile(struct container *container, const char *text)
{
	OWNED(container) struct container stage = { .ports = json_array() };
	bool makes_nothing = true;
	size_t stages = 0;

	while (*text) {
		OWNED(buffer) struct buffer line = { 0 };

		text = read_instruction(text, &line);

		const char *whole = buffer_text(&line), *rest = whole + strcspn(whole, " \t");
		OWNED(str) char *name = string_copy_bytes(whole, (size_t)(rest - whole));

		/* In lower case, it is more likely Python in a here-document. */
		if (string_is(name, "FROM") || (!stages && strcasecmp(name, "FROM") == 0)) {
			drop_container(&stage);
			stage.ports = json_array();
			stages++;
		} else if (name[0]) {
			makes_nothing &= take_instruction(&stage, name, rest + strspn(rest, " \t"));
		}
	}
	/* As in Docker, a new entry point does away with the image's command. */
	if (!container->entrypoint) {
		container->entrypoint = MOVE(stage.entrypoint, NULL);
		container->command = container->command ?: MOVE(stage.command, NULL);
	}
	if (!json_array_size(container->ports))
		json_decref(MOVE(container->ports, json_incref(stage.ports)));
	if (makes_nothing) {
		container->workdir = container->workdir ?: MOVE(stage.workdir, NULL);
		container->user = container->user ?: MOVE(stage.user, NULL);
	}
	return makes_nothing && stages == 1;
}

json_t *container_words(const struct container *container)
{
	json_t *words = json_array();

	(void)json_array_extend(words, container->entrypoint);
	(void)json_array_extend(words, container->command);
	return words;
}

/* As a build reads it. Unlike an instruction, it may have comments in any encoding. */
static bool read_own_dockerfile(struct container *container, const struct task *task)
{
	OWNED(buffer)
	struct buffer text = buffer_clone(&task_find(task, container->dockerfile)->content);

	text_normalise_file(&text);
	return container_read_dockerfile(container, buffer_text(&text)) &&
	       strlen(buffer_text(&text)) == text.length;
}

/* It changes with all that goes into the build, so an image that has it need not be built again. */
static bool name_image(struct container *container, const struct task *task, const char *base,
		       struct error *err)
{
	OWNED(tree) struct tree context = { 0 };
	OWNED(buffer) struct buffer inputs = { 0 };
	OWNED(json) json_t *description = NULL;

	if (!image_describe(base, &description, err))
		return false;
	if (container->context)
		tree_add_tree(&context, "", &task->tree, container->context);
	buffer_printf(&inputs, "%s %s %s", hash_to_hex(tree_digest(&context)).text,
		      json_get_text_or(description, "digest", ""),
		      container->pulled ?: task_text(task, container->dockerfile));
	json_add_compact(&inputs, container->args ?: json_null());
	container->image = string_format(IMAGE_OF_TASK "%.40s-%.12s", task->name,
					 hash_to_hex(hash_bytes(inputs.data, inputs.length)).text);
	return true;
}

static bool build_in(const struct container *container, const char *context, const char *file,
		     const char *base, struct error *err)
{
	OWNED(str) char *folder = image_cache_folder(container->image);
	OWNED(str) char *cache = path_folder(folder);
	OWNED(names) struct names args = { 0 };
	OWNED(json) json_t *summary = NULL;
	const char *name;
	json_t *value;

	json_object_foreach (container->args, name, value)
		names_add(&args, string_format("%s=%s", name, json_string_value(value)));
	names_add(&args, NULL);

	const struct image_recipe recipe = { context, file, base, (const char *const *)args.items };

	return file_make_folders(AT_FDCWD, cache, 0755, err) &&
	       image_build_dockerfile(&recipe, (struct image_target){ folder }, &summary, err);
}

/* It goes into a Dockerfile as it is. */
static bool is_reference(const char *image)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				      "0123456789._-/:@";

	return image[0] && !image[strspn(image, letters)];
}

static bool pull(const struct container *container, const char *base, struct error *err)
{
	OWNED(str) char *folder = path_join(getenv("TMPDIR") ?: "/tmp", "agent-cage-pull-XXXXXX");
	OWNED(str) char *text = string_format("FROM docker://%s\n", container->pulled);

	if (!mkdtemp(folder))
		return error_set(err, ERR_IO, "cannot make %s: %m", folder);

	OWNED(str) char *file = path_join(folder, "Dockerfile");
	bool ok = file_create(AT_FDCWD, file, 0600, text, strlen(text), err) &&
		  build_in(container, folder, file, base, err);

	file_remove_all(AT_FDCWD, folder);
	return ok;
}

static bool build(const struct container *container, const struct task *task, const char *base,
		  struct error *err)
{
	if (container->pulled)
		return pull(container, base, err);

	OWNED(str) char *context = path_join(task->folder, container->context);
	OWNED(str) char *file = path_join(task->folder, container->dockerfile);

	return build_in(container, context, file, base, err);
}

static bool read_config(struct container *container, struct error *err)
{
	OWNED(image_config) struct image_config config = { 0 };

	if (!image_read_config(container->image_folder, &config, err))
		return false;
	container->workdir = container->workdir ?: MOVE(config.workdir, NULL);
	return true;
}

static bool is_cached(const char *image)
{
	return !strchr(image, '/') && !file_exists(AT_FDCWD, image);
}

bool container_find_image(struct container *container, const struct task *task,
			  const struct harbor_options *options, struct error *err)
{
	OWNED(str) char *base = NULL;
	struct error missing;
	bool is_only_base = container->pulled || read_own_dockerfile(container, task);

	if (container->pulled && !is_reference(container->pulled))
		return error_set(err, ERR_BAD_TASK, "'%.200s' is not an image's name",
				 container->pulled);
	if (options->base && !image_resolve(options->base, NULL, &base, err))
		return false;

	/* A server's image can only be named, so one that lies elsewhere is copied by a build. */
	if (base && is_only_base && (!container->is_side || is_cached(options->base))) {
		container->image = string_copy(is_cached(options->base) ? options->base : base);
		container->image_folder = MOVE(base, NULL);
		return read_config(container, err);
	}
	if (!name_image(container, task, base, err))
		return false;

	OWNED(str) char *folder = image_cache_folder(container->image);

	if (!image_resolve(folder, NULL, &container->image_folder, &missing) && options->build &&
	    (!build(container, task, base, err) ||
	     !image_resolve(folder, NULL, &container->image_folder, err)))
		return false;
	return read_config(container, err);
}
