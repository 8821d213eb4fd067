/* agent-cage describe: the manual page, completions and schemas, from the program's tables. */
#include <stdio.h>
#include <string.h>

#include "base/build.h"
#include "broker/agent/keys.h"
#include "broker/episode/config.h"
#include "cli/command.h"
#include "event/event.h"
#include "study/experiment/experiment.h"
#include "world/load/load.h"

static void print_escaped(const char *text, const char *special)
{
	for (; *text; text++)
		printf(strchr(special, *text) ? "\\%c" : "%c", *text);
}

static void print_roff(const char *lead, const char *text, size_t length)
{
	printf("%s\\&", lead);
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '\n')
			printf(text[i + 1] == '\n' || text[i + 1] == ' ' ? "\n.br\n\\&" : "\n\\&");
		else if (text[i] == '\\' || text[i] == '\'')
			printf(text[i] == '\\' ? "\\e" : "\\(aq");
		else
			printf(text[i] == '-' ? "\\%c" : "%c", text[i]);
	}
	printf("\n");
}

static void print_command_page(const struct command *command)
{
	printf(".SS %s\n", command->name);
	print_roff("", command->summary, strlen(command->summary));
	printf(".PP\n.nf\n");
	for (const char *form = command->usage; form;) {
		const char *end = strchrnul(form, '\n');

		printf("\\fBagent\\-cage %s\\fR ", command->name);
		print_roff("", form, (size_t)(end - form));
		form = *end ? end + 1 : NULL;
	}
	printf(".fi\n");
	if (command->details) {
		/* Two spaces in a row mean columns, which filling would run together. */
		print_roff(strstr(command->details, "  ") ? ".PP\n.nf\n" : ".PP\n",
			   command->details, strlen(command->details));
		printf(".fi\n");
	}
	for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
		printf(".TP\n\\fB\\-\\-");
		print_escaped(flag->name, "-");
		printf("\\fR \\fI%s\\fR\n", flag->value ? flag->value : "");
		print_roff("", flag->summary, strlen(flag->summary));
	}
}

static void print_manual(void)
{
	static const char *const statuses[][2] = {
		{ "0", "Success. A run that finished is a success, whatever its tags." },
		{ "1", "A check failed: verification, a gate, drift, a lock." },
		{ "2", "The kill switch is set." },
		{ "3", "The run ended early." },
		{ "64", "Bad usage or bad input." },
		{ "77", "A rule of the threat model forbids it." },
		{ "97", "The jail could not be set up." },
		{ "128+N", "Signal N, after the run was sealed." },
	};

	printf(".TH AGENT\\-CAGE 1 \"\" \"agent\\-cage %s\"\n.SH NAME\n"
	       "agent\\-cage \\- run an AI agent in a kernel jail, and keep evidence of what it "
	       "did\n"
	       ".SH SYNOPSIS\n\\fBagent\\-cage\\fR \\fICOMMAND\\fR [\\fIFLAGS\\fR]\n.SH COMMANDS\n",
	       build_version());
	for (size_t row = 0; commands[row]; row++)
		print_command_page(commands[row]);
	printf(".SH EXIT STATUS\n");
	for (size_t i = 0; i < COUNT_OF(statuses); i++)
		printf(".TP\n.B %s\n%s\n", statuses[i][0], statuses[i][1]);
	printf(".SH SEE ALSO\n.BR agent\\-cage\\-formats (5),\n.BR agent\\-cage\\-security (7)\n");
}

/* The words in lower case that start a command's forms, as "new" in "world new DIR". */
static char *verbs_of(const struct command *command)
{
	struct buffer verbs = { 0 };

	for (const char *form = command->usage; form; form = strchr(form, '\n')) {
		form += *form == '\n';
		for (size_t length;
		     (length = strspn(form, "abcdefghijklmnopqrstuvwxyz-")) && *form != '-';) {
			buffer_printf(&verbs, "%.*s ", (int)length, form);
			form += length + (form[length] == '|');
		}
	}
	return buffer_take(&verbs);
}

static void print_bash(void)
{
	printf("_agent_cage() {\n\tlocal word=${COMP_WORDS[COMP_CWORD]} flags= verbs=\n"
	       "\tcase $COMP_CWORD:${COMP_WORDS[1]} in\n\t1:*) flags='--help --version' verbs='");
	for (size_t row = 0; commands[row]; row++)
		printf("%s ", commands[row]->name);
	printf("' ;;\n");
	for (size_t row = 0; commands[row]; row++) {
		const struct command *command = commands[row];
		OWNED(str) char *verbs = verbs_of(command);

		printf("\t*:%s) verbs='%s' flags='--help", command->name, verbs);
		for (const struct flag *flag = command->flags; flag && flag->name; flag++)
			printf(" --%s", flag->name);
		printf("' ;;\n");
	}
	printf("\tesac\n\t[ \"$COMP_CWORD\" -le 2 ] || verbs=\n\t[[ $word != -* ]] || "
	       "verbs=$flags\n"
	       "\tmapfile -t COMPREPLY < <(compgen -W \"$verbs\" -- \"$word\")\n}\n"
	       "complete -o default -F _agent_cage agent-cage\n");
}

static void print_zsh(void)
{
	static const char special[] = "[]:\"$`\\";

	printf("#compdef agent-cage\nif (( CURRENT == 2 )); then\n\tlocal -a names=(\n");
	for (size_t row = 0; commands[row]; row++) {
		const struct command *command = commands[row];
		printf("\t\t\"%s:", command->name);
		print_escaped(command->summary, special + 2);
		printf("\"\n");
	}
	printf("\t)\n\t_describe command names\n\treturn\nfi\nshift words\n(( CURRENT-- ))\n"
	       "case $words[1] in\n");
	for (size_t row = 0; commands[row]; row++) {
		const struct command *command = commands[row];
		OWNED(str) char *verbs = verbs_of(command);

		printf("%s) _arguments", command->name);
		for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
			printf(" \\\n\t\"%s--%s%s[", flag->repeats ? "*" : "", flag->name,
			       flag->value ? "=" : "");
			print_escaped(flag->summary, special);
			printf(flag->value ? "]:value:_files\"" : "]\"");
		}
		if (verbs[0])
			printf(" \\\n\t'1:action:(%s)'", verbs);
		printf(" '*:file:_files' ;;\n");
	}
	printf("esac\n");
}

/* Takes ownership of `body`. */
static void print_schema(const char *title, json_t *body)
{
	OWNED(json)
	json_t *schema = json_pack("{s:s, s:s}", "$schema",
				   "http://json-schema.org/draft-07/schema#", "title", title);
	OWNED(buffer) struct buffer text = { 0 };

	(void)json_object_update_new(schema, body);
	json_add_indented(&text, schema);
	printf("%s\n", buffer_text(&text));
}

static void print_event_schema(void)
{
	print_schema("An event in the log of an agent-cage run", event_schema());
}

static const struct {
	const char *name;
	void (*print)(void);
	const char *title;
	const struct key *keys;
} subjects[] = {
	{ "manual", print_manual },
	{ "bash", print_bash },
	{ "zsh", print_zsh },
	{ "event", print_event_schema },
	{ "world", NULL, "An agent-cage world", world_keys },
	{ "config", NULL, "An agent-cage run config", config_keys },
	{ "experiment", NULL, "An agent-cage experiment", experiment_keys },
	{ "preset", NULL, "An agent-cage preset of an agent", preset_keys },
};

static int run(const struct arguments *arguments, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(subjects); i++) {
		if (!string_is(subjects[i].name, arguments->words[0]))
			continue;
		if (subjects[i].print)
			subjects[i].print();
		else
			print_schema(subjects[i].title, keys_schema(subjects[i].keys));
		return 0;
	}
	return arguments_misuse(arguments, err, "cannot describe '%.80s'", arguments->words[0]);
}

const struct command describe_command = {
	.name = "describe",
	.usage = "world|config|experiment|preset|event\nbash|zsh|manual",
	.summary = "Print a file's JSON Schema, shell completions, or the manual page",
	.min_words = 1,
	.max_words = 1,
	.run = run,
};
