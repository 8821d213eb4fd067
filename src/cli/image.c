#include "cage/image/image.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cage/image/codes.h"
#include "cage/image/make.h"
#include "cli/command.h"

static struct image_target read_target(const struct arguments *arguments)
{
	return (struct image_target){ arguments->words[2], arguments_has(arguments, "replace") };
}

static bool refuse_flags(const struct arguments *arguments, const char *const *names,
			 const char *purpose, struct error *err)
{
	for (; *names; names++)
		if (arguments_has(arguments, *names))
			return arguments_misuse(arguments, err, "--%s is for %s", *names,
						purpose) == 0;
	return true;
}

/* Dockerfile, Dockerfile.dev and dev.Dockerfile, and the same with Containerfile. */
static bool is_dockerfile(const char *path)
{
	const char *name = path_name(path);

	return (strcasestr(name, "dockerfile") || strcasestr(name, "containerfile")) &&
	       !string_ends(name, ".yaml") && !string_ends(name, ".yml") &&
	       !string_ends(name, ".json");
}

static bool build_dockerfile(const struct arguments *arguments, json_t **summary, struct error *err)
{
	const char *source = arguments->words[1], *arg;
	bool is_context = file_is_folder(AT_FDCWD, source);
	OWNED(str) char *context = is_context ? string_copy(source) : path_folder(source);
	OWNED(names) struct names args = { 0 };

	if (!arguments->words[2])
		return arguments_misuse(arguments, err, "a Dockerfile's image needs a DIR") == 0;
	while ((arg = arguments_nth(arguments, "build-arg", args.count)))
		names_add(&args, string_copy(arg));
	names_add(&args, NULL);

	const struct image_recipe recipe = {
		.context = context,
		.file = is_context ? arguments_get(arguments, "file") : source,
		.base = arguments_get(arguments, "base"),
		.args = (const char *const *)args.items,
	};

	return image_build_dockerfile(&recipe, read_target(arguments), summary, err);
}

static bool build(const struct arguments *arguments, json_t **summary, struct error *err)
{
	static const char *const for_specs[] = { "mirror", NULL };
	static const char *const for_contexts[] = { "file", NULL };
	static const char *const for_dockerfiles[] = { "base", "build-arg", NULL };
	const char *source = arguments->words[1];
	OWNED(str) char *shipped = image_shipped_spec(source);
	/* `image build office office` must still mean the spec, once that folder exists. */
	bool is_context = file_is_folder(AT_FDCWD, source) && !shipped;

	if (!is_context && !refuse_flags(arguments, for_contexts, "a folder to build", err))
		return false;
	if (is_context || is_dockerfile(source))
		return refuse_flags(arguments, for_specs, "a spec", err) &&
		       build_dockerfile(arguments, summary, err);
	return refuse_flags(arguments, for_dockerfiles, "a Dockerfile", err) &&
	       image_build(source, arguments_get(arguments, "mirror"), read_target(arguments),
			   summary, err);
}

static bool import(const struct arguments *arguments, json_t **summary, struct error *err)
{
	const struct image_choice choice = { .platform = arguments_get(arguments, "platform"),
					     .tag = arguments_get(arguments, "tag") };

	return image_import(arguments->words[1], choice, read_target(arguments), summary, err);
}

static bool check(const struct arguments *arguments, json_t **summary, struct error *err)
{
	OWNED(json) json_t *manifest = NULL;
	OWNED(json) json_t *found = json_object();
	OWNED(str) char *folder = NULL;
	struct hash digest;

	if (!image_resolve(arguments->words[1], NULL, &folder, err) ||
	    !image_read_manifest(folder, &manifest, err))
		return false;

	const char *recorded = json_get_text(manifest, "digest");

	if (!recorded)
		return error_set(err, ERR_BAD_IMAGE, "%s has no image.json to check it against",
				 folder);
	if (!image_digest(folder, &digest, err) ||
	    !image_put_digests(folder, hash_to_hex(digest).text,
			       json_object_get(manifest, "config"), found, err))
		return false;
	if (!string_is(recorded, json_get_text(found, "digest")))
		return error_set(err, ERR_IMAGE_CHANGED,
				 "%s was made with digest %s, and now has %s; make it again",
				 folder, recorded, json_get_text(found, "digest"));
	if (!string_is(json_get_text_or(manifest, "ownersDigest", ""),
		       json_get_text_or(found, "ownersDigest", "")))
		return error_set(err, ERR_IMAGE_CHANGED,
				 "%s no longer has the owners that it was made with; make it again",
				 folder);
	*summary = json_object();
	json_set_text(*summary, "name", json_get_text(manifest, "name"));
	json_set_text(*summary, "dir", folder);
	json_set_text(*summary, "digest", recorded);
	return true;
}

static const struct action {
	const char *name;
	const char *done;
	size_t min_words, max_words;
	bool (*run)(const struct arguments *arguments, json_t **summary, struct error *err);
} actions[] = {
	{ "build", "Built", 2, 3, build },
	{ "import", "Imported", 3, 3, import },
	{ "check", "Unchanged:", 2, 2, check },
};

static void print_summary(const struct action *action, const json_t *summary)
{
	const char *folder = json_get_text_or(summary, "dir", "");
	int64_t bytes = json_get_integer(summary, "bytes", -1);
	int64_t skipped = json_get_integer(summary, "skipped", 0);
	OWNED(buffer) struct buffer shown = { 0 };

	text_add_printable(&shown, folder, strlen(folder), TEXT_ONE_LINE);
	printf("%s %s\n  digest %s\n", action->done, buffer_text(&shown),
	       json_get_text_or(summary, "digest", ""));
	if (bytes >= 0)
		printf("  %" PRId64 " packages, %.0f MiB\n",
		       json_get_integer(summary, "packages", 0), (double)bytes / (double)MIB);
	if (skipped)
		printf("  %" PRId64 " devices and other special files left out\n", skipped);
}

static int run(const struct arguments *arguments, struct error *err)
{
	OWNED(json) json_t *summary = NULL;
	const struct action *action = NULL;

	for (size_t i = 0; i < COUNT_OF(actions); i++)
		if (string_is(actions[i].name, arguments->words[0]))
			action = &actions[i];
	if (!action)
		return arguments_misuse(arguments, err, "say build, import or check");
	if (arguments->word_count < action->min_words || arguments->word_count > action->max_words)
		return arguments_misuse(arguments, err, "wrong number of arguments for %s",
					action->name);
	for (size_t i = 1; i < arguments->word_count; i++)
		if (!arguments->words[i][0])
			return arguments_misuse(arguments, err, "an argument is empty");

	const struct flag *stray = arguments_foreign_flag(arguments, action->name);

	if (stray)
		return arguments_misuse(arguments, err, "--%s is not for %s", stray->name,
					action->name);
	if (!action->run(arguments, &summary, err))
		return err->status;
	if (arguments_has(arguments, "json"))
		command_print_json(summary);
	else
		print_summary(action, summary);
	return 0;
}

const struct command image_command = {
	.name = "image",
	.usage = "build SPEC [DIR]\nbuild DOCKERFILE DIR\nimport ARCHIVE DIR\ncheck DIR",
	.summary = "Make the read-only root that a jail runs on",
	.details =
		"SPEC is a YAML file, or a shipped one: office. Without DIR, the image goes to\n"
		"your cache, where --image NAME finds it. DOCKERFILE is that file or its folder.\n"
		"A build runs outside the jail, with the network. ARCHIVE is from `docker export`\n"
		"or `docker save`, or is an OCI layout; - is standard input. `check` hashes every\n"
		"file again, and exits 1 if the image has changed.",
	.flags =
		(const struct flag[]){
			{ "replace", NULL, "Replace the image that is already in DIR" },
			{ "mirror", "URL",
			  "Build from this mirror, not from the host's apt sources" },
			{ "file", "FILE",
			  "build: the Dockerfile, if the folder's own is not meant" },
			{ "base", "IMAGE",
			  "build: an image of yours that stands in for each FROM" },
			{ "build-arg", "NAME=VALUE", "build: set an ARG of the Dockerfile",
			  .repeats = true },
			{ "tag", "NAME", "import: which image, if the archive has several" },
			{ "platform", "OS/ARCH",
			  "import: for another platform than this machine's" },
			FLAG_JSON,
			{ 0 },
		},
	.min_words = 1,
	.max_words = 3,
	.run = run,
};
