#include "cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"

static size_t count_flags(const struct command *command)
{
	size_t count = 0;

	while (command->flags && command->flags[count].name)
		count++;
	return count;
}

const char *arguments_get(const struct arguments *arguments, const char *name)
{
	for (size_t i = 0; i < count_flags(arguments->command); i++)
		if (string_is(arguments->command->flags[i].name, name))
			return arguments->values[i];
	return NULL;
}

const char *arguments_nth(const struct arguments *arguments, const char *name, size_t index)
{
	for (size_t i = 0; i < arguments->repeated_count; i += 2)
		if (string_is(arguments->repeated[i], name) && index-- == 0)
			return arguments->repeated[i + 1];
	return NULL;
}

bool arguments_has(const struct arguments *arguments, const char *name)
{
	return arguments_get(arguments, name) != NULL;
}

bool arguments_integer(const struct arguments *arguments, const char *name, int64_t min,
		       int64_t max, int64_t *value, struct error *err)
{
	const char *text = arguments_get(arguments, name);

	return !text || units_parse_integer(text, min, max, value, err) ||
	       error_wrap(err, "--%s", name);
}

const char *arguments_runs(const struct arguments *arguments)
{
	const char *runs = arguments_get(arguments, "runs");

	return runs ? runs : "runs";
}

bool arguments_runs_or_word(const struct arguments *arguments, const char **runs, struct error *err)
{
	*runs = arguments->word_count ? arguments->words[0] : arguments_runs(arguments);
	return !(arguments->word_count && arguments_has(arguments, "runs")) ||
	       !arguments_misuse(arguments, err, "give RUNS-DIR or --runs, not both");
}

int arguments_misuse(const struct arguments *arguments, struct error *err, const char *format, ...)
{
	const char *name = arguments->command->name;
	char cause[512];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	error_fill(err, ERR_USAGE, "%s: %s; see 'agent-cage %s --help'", name, cause, name);
	return err->status;
}

const struct flag *arguments_foreign_flag(const struct arguments *arguments, const char *form)
{
	for (size_t i = 0; i < count_flags(arguments->command); i++) {
		const struct flag *flag = &arguments->command->flags[i];
		size_t length = strspn(flag->summary, "abcdefghijklmnopqrstuvwxyz");
		OWNED(str) char *owner = string_copy_bytes(flag->summary, length);

		if (arguments->values[i] && flag->summary[length] == ':' && !string_is(owner, form))
			return flag;
	}
	return NULL;
}

static bool refuse_flag(const struct arguments *arguments, const char *given, struct error *err)
{
	const struct flag *flags = arguments->command->flags;
	const char *name = given + strspn(given, "-");

	for (size_t i = 0; i < count_flags(arguments->command); i++)
		if (text_distance(flags[i].name, name) <= 2)
			return !arguments_misuse(arguments, err,
						 "unknown flag %s (did you mean --%s?)", given,
						 flags[i].name);
	return !arguments_misuse(arguments, err, "unknown flag %s%s", given,
				 arguments->command->takes_rest ? " (a command goes after --)"
								: "");
}

static bool refuse_too_few(const struct arguments *arguments, struct error *err)
{
	OWNED(buffer) struct buffer forms = { 0 };

	for (const char *next = arguments->command->usage; *next; next++)
		if (*next == '\n')
			buffer_add_text(&forms, ", or ");
		else
			buffer_add_char(&forms, *next);
	return !arguments_misuse(arguments, err, "expected %s", buffer_text(&forms));
}

/* Takes the flag at **argv, and its value if that is the next word. */
static bool take_flag(struct arguments *arguments, const char *const **argv, struct error *err)
{
	const char *equals = strchrnul(**argv, '=');
	OWNED(str) char *given = string_copy_bytes(**argv, (size_t)(equals - **argv));

	for (size_t i = 0; i < count_flags(arguments->command); i++) {
		const struct flag *flag = &arguments->command->flags[i];

		if (!string_starts(given, "--") || !string_is(given + 2, flag->name))
			continue;
		if (arguments->values[i] && !flag->repeats)
			return !arguments_misuse(arguments, err, "%s is given twice", given);
		if (!flag->value && *equals)
			return !arguments_misuse(arguments, err, "%s takes no value", given);

		const char *value = !flag->value ? "" : *equals ? equals + 1 : *++*argv;

		if (!value || (flag->value && !value[0]))
			return !arguments_misuse(arguments, err, "%s needs %s", given, flag->value);
		arguments->values[i] = value;
		if (flag->repeats) {
			*ARRAY_PUSH(arguments->repeated, arguments->repeated_count) = flag->name;
			*ARRAY_PUSH(arguments->repeated, arguments->repeated_count) = value;
		}
		return true;
	}
	return refuse_flag(arguments, given, err);
}

bool arguments_parse(struct arguments *arguments, const struct command *command,
		     const char *const *argv, struct error *err)
{
	bool flags_ended = false;
	size_t count = 0;

	while (argv[count])
		count++;
	*arguments = (struct arguments){
		.command = command,
		.values = memory_new(count_flags(command), sizeof(char *)),
		.words = memory_new(count + 1, sizeof(char *)),
	};
	for (; *argv && !arguments->rest; argv++) {
		if (flags_ended || (*argv)[0] != '-' || !(*argv)[1])
			arguments->words[arguments->word_count++] = *argv;
		else if (string_is(*argv, "--") && command->takes_rest)
			arguments->rest = argv + 1;
		else if (string_is(*argv, "--"))
			flags_ended = true;
		else if (!take_flag(arguments, &argv, err))
			return false;
	}
	if (arguments->word_count > command->max_words)
		return !arguments_misuse(arguments, err, "unexpected argument '%.80s'%s",
					 arguments->words[command->max_words],
					 command->takes_rest ? " (a command goes after --)" : "");
	if (arguments->word_count < command->min_words)
		return refuse_too_few(arguments, err);
	return true;
}

void arguments_free(struct arguments *arguments)
{
	free(arguments->values);
	free(arguments->repeated);
	free(arguments->words);
}

void command_print_safely(char *text, enum text_lines lines)
{
	OWNED(buffer) struct buffer safe = { 0 };

	text_add_printable(&safe, text, strlen(text), lines);
	(void)printf("%s%s", buffer_text(&safe), lines == TEXT_ONE_LINE ? "\n" : "");
	free(text);
}

void command_print_json(const json_t *value)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_ascii(&text, value);
	(void)puts(text.data);
}

json_t *command_split_list(const char *text)
{
	json_t *list = json_array();

	while (*(text += strspn(text, ", "))) {
		size_t length = strcspn(text, ", ");

		json_push(list, json_from_bytes(text, length));
		text += length;
	}
	return list;
}
