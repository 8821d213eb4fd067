/* agent-cage agent */
#include <stdio.h>

#include "broker/agent/install.h"
#include "broker/agent/installed.h"
#include "cli/command.h"

static json_t *describe(const struct preset *preset)
{
	OWNED(json) json_t *manifest = NULL;
	json_t *out = json_object();
	struct error ignored;

	json_set_text(out, "name", preset->name);
	json_set_text(out, "summary", json_get_text(preset->document.root, "summary"));
	json_set_text(out, "file", preset->document.path);
	json_set_text(out, "registry", json_get_text(preset->package, "registry"));
	json_set_text(out, "package", json_get_text(preset->package, "name"));
	json_set_text(out, "version", json_get_text(preset->package, "version"));
	json_set_bool(out, "installed",
		      !preset->package || installed_read(preset, &manifest, &ignored));
	if (!manifest)
		return out;

	OWNED(str) char *folder = installed_folder(preset);

	json_set_text(out, "dir", folder);
	json_set_text(out, "digest", json_get_text(manifest, "digest"));
	json_put(out, "runtime", json_incref(json_object_get(manifest, "runtime")));
	return out;
}

static int list(const struct arguments *arguments, struct error *err)
{
	OWNED(names) struct names names = { 0 };
	OWNED(json) json_t *rows = json_array();

	preset_list(&names);
	for (size_t i = 0; i < names.count; i++) {
		OWNED(preset) struct preset preset = { 0 };

		if (!preset_load(&preset, names.items[i], err))
			return err->status;
		json_push(rows, describe(&preset));
	}
	if (arguments_has(arguments, "json")) {
		command_print_json(rows);
		return 0;
	}
	printf("%-16s %-9s %-10s %s\n", "NAME", "VERSION", "INSTALLED", "SUMMARY");
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);

		printf("%-16s %-9s %-10s %s\n", json_get_text(row, "name"),
		       json_get_text_or(row, "version", "-"),
		       json_get_bool(row, "installed", false) ? "yes" : "no",
		       json_get_text_or(row, "summary", ""));
	}
	return 0;
}

static void print_step(const char *words)
{
	(void)fprintf(stderr, "%s\n", words);
}

static int install(const struct arguments *arguments, struct error *err)
{
	const struct install how = { arguments_has(arguments, "replace"), print_step };
	OWNED(preset) struct preset preset = { 0 };

	if (!preset_load(&preset, arguments->words[1], err))
		return err->status;
	if (!preset.package)
		return arguments_misuse(arguments, err, "%s names no package to install",
					preset.document.path);
	if (!install_agent(&preset, &how, err))
		return err->status;

	OWNED(json) json_t *row = describe(&preset);
	const json_t *runtime = json_object_get(row, "runtime");

	if (arguments_has(arguments, "json")) {
		command_print_json(row);
		return 0;
	}
	command_print_safely(string_format("%s %s is in %s\n  digest %s\n", preset.name,
					   json_get_text(row, "version"),
					   json_get_text_or(row, "dir", ""),
					   json_get_text_or(row, "digest", "")),
			     TEXT_KEEP_LINES);
	if (runtime)
		command_print_safely(string_format("  runs on %s, version %s",
						   json_get_text_or(runtime, "program", ""),
						   json_get_text_or(runtime, "version", "")),
				     TEXT_ONE_LINE);
	return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
	const char *action = arguments->words[0];
	bool installs = string_is(action, "install");
	const struct flag *stray = arguments_foreign_flag(arguments, action);

	if (!installs && !string_is(action, "ls"))
		return arguments_misuse(arguments, err, "say ls or install");
	if (arguments->word_count != (installs ? 2 : 1))
		return arguments_misuse(arguments, err, "wrong number of arguments for %s", action);
	if (stray)
		return arguments_misuse(arguments, err, "--%s is not for %s", stray->name, action);
	return installs ? install(arguments, err) : list(arguments, err);
}

const struct command agent_command = {
	.name = "agent",
	.usage = "ls\ninstall NAME|FILE[@VERSION]",
	.summary = "List the agents that run by name, or install one",
	.details =
		"`install` fetches an agent into your cache with this machine's npm or pip, and\n"
		"runs none of its code. `run --agent` then finds it. FILE is a preset of your\n"
		"own. Without VERSION you get the one that the preset was tested with.",
	.flags =
		(const struct flag[]){
			{ "replace", NULL, "install: Fetch it again, though it is there" },
			FLAG_JSON,
			{ 0 },
		},
	.min_words = 1,
	.max_words = 2,
	.run = run,
};
