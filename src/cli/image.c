#include "cage/image/image.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "cage/image/codes.h"
#include "cage/image/make.h"
#include "cli/command.h"

static struct image_target read_target(const struct arguments *arguments)
{
	return (struct image_target){ arguments->words[2], arguments_has(arguments, "replace") };
}

static bool build(const struct arguments *arguments, json_t **summary, struct error *err)
{
	return image_build(arguments->words[1], arguments_get(arguments, "mirror"),
			   read_target(arguments), summary, err);
}

static bool import(const struct arguments *arguments, json_t **summary, struct error *err)
{
	return image_import(arguments->words[1], read_target(arguments), summary, err);
}

static bool check(const struct arguments *arguments, json_t **summary, struct error *err)
{
	OWNED(json) json_t *manifest = NULL;
	OWNED(str) char *folder = NULL;
	struct hash digest;

	if (!image_resolve(arguments->words[1], NULL, &folder, err) ||
	    !image_read_manifest(folder, &manifest, err))
		return false;

	const char *recorded = json_get_text(manifest, "digest");

	if (!recorded)
		return error_set(err, ERR_BAD_IMAGE, "%s has no image.json to check it against",
				 folder);
	if (!image_digest(folder, &digest, err))
		return false;
	if (!string_is(recorded, hash_to_hex(digest).text))
		return error_set(err, ERR_IMAGE_CHANGED,
				 "%s was made with digest %s, and now has %s; make it again",
				 folder, recorded, hash_to_hex(digest).text);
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
	.usage = "build SPEC [DIR]\nimport TAR DIR\ncheck DIR",
	.summary = "Make the read-only root that a jail runs on",
	.details =
		"SPEC is a YAML file, or the name of a shipped one: office. Without DIR, the "
		"image\n"
		"goes to your cache, where --image NAME finds it. TAR is a root file system, as\n"
		"`docker export` writes it, or - for standard input. `check` hashes every file\n"
		"again, and exits 1 if the image has changed.",
	.flags =
		(const struct flag[]){
			{ "replace", NULL, "Replace the image that is already in DIR" },
			{ "mirror", "URL",
			  "Build from this mirror, not from the host's apt sources" },
			FLAG_JSON,
			{ 0 },
		},
	.min_words = 1,
	.max_words = 3,
	.run = run,
};
