#include "cli/world_import.h"

#include "cli/import_agentdojo.h"
#include "cli/import_harbor.h"

/* The words before a kind's own. */
#define LEADING_WORDS 2

/* A flag of the `world` command belongs to a kind if its summary starts with that kind's name. */
static const struct kind {
	const char *name;
	const char *words; /* for messages */
	size_t word_count;
	bool (*run)(const struct arguments *arguments, const char *const *words, struct error *err);
} kinds[] = {
	{ "agentdojo", "DIR", 1, import_agentdojo },
	{ "harbor", "TASK-DIR and DIR", 2, import_harbor },
	{ 0 },
};

static int run_kind(const struct kind *kind, const struct arguments *arguments, struct error *err)
{
	const struct flag *flag = arguments_foreign_flag(arguments, kind->name);

	if (arguments->word_count != LEADING_WORDS + kind->word_count)
		return arguments_misuse(arguments, err, "'import %s' takes %s", kind->name,
					kind->words);
	if (flag)
		return arguments_misuse(arguments, err, "'import %s' does not take --%s",
					kind->name, flag->name);
	return kind->run(arguments, arguments->words + LEADING_WORDS, err) ? 0 : err->status;
}

int world_import_run(const struct arguments *arguments, struct error *err)
{
	OWNED(buffer) struct buffer names = { 0 };

	for (const struct kind *kind = kinds; kind->name; kind++) {
		if (string_is(kind->name, arguments->words[1]))
			return run_kind(kind, arguments, err);
		buffer_printf(&names, "%s%s", names.length ? " or " : "", kind->name);
	}
	return arguments_misuse(arguments, err, "'import' needs a kind: %s", buffer_text(&names));
}
