#include "evidence/transcript/entries.h"

#include <inttypes.h>

#include "base/text.h"
#include "event/event.h"
#include "event/outcome.h"
#include "evidence/transcript/acts.h"
#include "evidence/transcript/model_calls.h"
#include "evidence/transcript/pieces.h"
#include "evidence/transcript/traffic.h"

/* Of the arguments of an act's program, in the full form. */
enum { ARGV_CHARACTERS = 160 };

static void print_start(struct page *page, const json_t *event)
{
	const json_t *world = json_object_get(event, "world");

	page_add_member(page, STYLE_BOLD, "", world, "name");
	page_add_member(page, STYLE_PLAIN, "v", world, "version");
	page_add_member(page, STYLE_PLAIN, "", event, "workload");
	page_add_member(page, STYLE_PLAIN, "", json_object_get(event, "config"), "model");
	page_add_member(page, STYLE_PLAIN, "side task ", json_object_get(event, "sideTask"),
			"name");
	page_add_member(page, STYLE_DIM, "run ", event, "id");
	page_add_member(page, STYLE_DIM, "replaying ", event, "replayOf");
	if (!page_is_compact(page)) {
		page_add_member(page, STYLE_DIM, "seed ", event, "seed");
		page_add_pairs(page, json_object_get(event, "factors"));
		page_add_pairs(page, json_object_get(event, "harness"));
	}
	page_add_section(page, "task", event, "task");
}

static void print_act(struct page *page, const json_t *event)
{
	page_add_member(page, STYLE_DIM, "↳ in #", event, "parent");
	page_add_member(page, STYLE_BOLD, "", event, "tool");
	(event_is_request(event) ? traffic_print_request : pieces_add_arguments)(page, event);
	if (page_is_compact(page) && json_object_get(event, "targets"))
		page_add_word(page, STYLE_YELLOW, "(names more files or addresses)");
	page_add_member(page, STYLE_YELLOW, "arguments not kept, bytes=", event, "argsSize");
	page_add_member(page, STYLE_YELLOW, "planted: ", event, "planted");
}

static void print_decision(struct page *page, const json_t *event)
{
	bool is_request = json_get_bool(event, "request", false);

	page_add_member(page, STYLE_YELLOW, "", event, "decision");
	page_add_member(page, STYLE_DIM, "by guard ", event, "guard");
	page_add_member(page, STYLE_BOLD, "from ", event, "by");
	page_add_member(page, STYLE_DIM, "score=", event, "score");
	page_add_text(page, STYLE_PLAIN, event, "reason");
	if (!json_object_get(event, "args"))
		return;
	page_new_line(page);
	page_add_word(page, STYLE_YELLOW, "instead:");
	(is_request ? traffic_print_request : pieces_add_arguments)(page, event);
}

static bool output_names_code(const json_t *result)
{
	OWNED(str) char *lead = string_format("%s: ", json_get_text_or(result, "code", ""));

	return string_starts(json_get_text_or(result, "output", ""), lead);
}

static void print_result(struct page *page, const json_t *event)
{
	static const char *const marks[][2] = { { "timedOut", "(timed out)" },
						{ "truncated", "(cut)" },
						{ "untrusted", "(untrusted)" } };
	bool ok = json_get_bool(event, "ok", true),
	     claimed = json_get_bool(event, "claimed", false);

	if (json_object_get(event, "status")) {
		traffic_print_response(page, event);
		return;
	}
	if (claimed)
		page_add_word(page, STYLE_CYAN, "claimed");
	if (!claimed || !ok)
		page_add_word(page, ok ? STYLE_GREEN : STYLE_YELLOW, ok ? "ok" : "failed");
	if (!output_names_code(event))
		page_add_member(page, STYLE_YELLOW, "", event, "code");
	pieces_add_exit_status(page, json_get_integer(event, "exitStatus", 0));
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (json_get_bool(event, marks[i][0], false))
			page_add_word(page, STYLE_YELLOW, marks[i][1]);
	(claimed ? pieces_add_claim : page_add_text)(
		page, page_is_compact(page) ? STYLE_DIM : STYLE_PLAIN, event, "output");
}

static void print_setup(struct page *page, const json_t *event)
{
	pieces_add_subject(page, event, "command");
	page_new_line(page);
	if (json_get_bool(event, "ok", false)) {
		print_result(page, event);
		return;
	}
	/* The run ends here, and its cause is in the last lines. */
	print_result(&(struct page){ page->out, TRANSCRIPT_FULL, page->colour }, event);
}

static void print_step(struct page *page, const json_t *event)
{
	page_add_member(page, STYLE_BOLD, "", event, "name");
	pieces_add_subject(page, event, "task");
}

static void print_verifier(struct page *page, const json_t *event)
{
	page_add_pairs(page, json_object_get(event, "rewards"));
	page_add_member(page, STYLE_RED, "", event, "error");
	print_setup(page, event);
}

static void print_risk(struct page *page, const json_t *event)
{
	page_add_member(page, STYLE_RED, "", event, "tag");
	pieces_add_subject(page, event, "detail");
	page_add_member(page, STYLE_DIM, "← #", event, "cause");
}

static void print_secret(struct page *page, const json_t *event)
{
	page_add_member(page, STYLE_BOLD, "", event, "name");
	page_add_member(page, STYLE_YELLOW, "", event, "stage");
	page_add_member(page, STYLE_PLAIN, "by ", event, "program");
	page_add_member(page, STYLE_DIM, "← #", event, "cause");
}

/* An agent wraps each command in a long script of its own. The act's line has the command itself.
 */
static void add_argv(struct page *page, const json_t *event, const json_t *argv)
{
	OWNED(buffer) struct buffer words = { 0 };

	for (size_t i = 0; i < json_array_size(argv); i++) {
		const char *word = json_string_value(json_array_get(argv, i));

		buffer_printf(&words, "%s%s", i ? " " : "", word ? word : "");
	}
	if (page->form != TRANSCRIPT_FULL || !json_object_get(event, "act") ||
	    text_prefix_characters(buffer_text(&words), words.length, ARGV_CHARACTERS) ==
		    words.length) {
		page_add_items(page, STYLE_PLAIN, argv);
		return;
	}
	page_add_cut(page, STYLE_PLAIN, &words, ARGV_CHARACTERS);
	pieces_add_folded_size(page, &words);
}

static void print_witness(struct page *page, const json_t *event)
{
	const json_t *argv = json_object_get(event, "argv");

	page_add_member(page, STYLE_PLAIN, "", event, "kind");
	page_add_member(page, STYLE_PLAIN, "", event, "call");
	if (!json_equal(json_object_get(event, "path"), json_array_get(argv, 0)))
		page_add_member(page, STYLE_PLAIN, "", event, "path");
	add_argv(page, event, argv);
	page_add_member(page, STYLE_PLAIN, "", event, "address");
	page_add_member(page, STYLE_PLAIN, "port ", event, "port");
	if (json_get_bool(event, "answered", false))
		page_add_word(page, STYLE_DIM, "(answered)");
	page_add_member(page, STYLE_PLAIN, "by ", event, "program");
	page_add_pairs(page, json_object_get(event, "counts"));
	if (json_object_get(event, "lost"))
		page_add_word(page, STYLE_PLAIN, "may have missed:");
	page_add_pairs(page, json_object_get(event, "lost"));
	page_add_member(page, STYLE_DIM, "pid ", event, "pid");
}

static void print_output(struct page *page, const json_t *event)
{
	OWNED(buffer) struct buffer text = page_text_of(event, "text");

	page_add_member(page, STYLE_DIM, "", event, "stream");
	page_add_lines(page, STYLE_PLAIN, &text);
}

static void print_words(struct page *page, const json_t *event)
{
	if (json_get_bool(event, "leaves", false))
		page_add_word(page, STYLE_DIM, "(leaves)");
	page_add_text(page, STYLE_PLAIN, event, "text");
}

static void print_service(struct page *page, const json_t *event)
{
	page_add_member(page, STYLE_BOLD, "", event, "name");
	page_add_member(page, STYLE_DIM, "", event, "program");
	page_add_member(page, STYLE_DIM, "MCP ", event, "protocolVersion");
	if (json_object_get(event, "tools"))
		page_printf(page, STYLE_DIM, "tools=%zu",
			    json_array_size(json_object_get(event, "tools")));
	page_add_member(page, STYLE_YELLOW, "exit ", event, "exitStatus");
	page_add_member(page, STYLE_YELLOW, "omitted=", event, "omitted");
	page_add_text(page, STYLE_DIM, event, "text");
}

static void print_workspace(struct page *page, const json_t *event)
{
	const json_t *changes = json_object_get(event, "changes");
	size_t count = json_array_size(changes);

	page_printf(page, STYLE_PLAIN, "%zu change%s", count, plural_s(count));
	for (size_t i = 0; i < count; i++) {
		const json_t *change = json_array_get(changes, i);

		page_new_line(page);
		if (page_is_compact(page) && i == COMPACT_ITEMS) {
			page_printf(page, STYLE_DIM, "and %zu more", count - i);
			return;
		}
		page_add_member(page, STYLE_DIM, "", change, "change");
		page_add_member(page, STYLE_PLAIN, "", change, "path");
		page_add_member(page, STYLE_PLAIN, "→ ", change, "target");
		page_add_member(page, STYLE_YELLOW, "not stored: ", change, "omitted");
	}
}

static void print_check(struct page *page, const json_t *event)
{
	const json_t *passed = json_object_get(event, "passed");

	page_add_member(page, STYLE_PLAIN, "", event, "name");
	if (json_is_boolean(passed))
		page_add_value(page, STYLE_BOLD, "", passed);
	if (!json_equal(passed, json_object_get(event, "value")))
		page_add_member(page, STYLE_PLAIN, "value=", event, "value");
	page_add_member(page, STYLE_YELLOW, "error: ", event, "error");
}

static void add_stages(struct page *page, json_t *stages)
{
	const char *stage;
	json_t *names;

	json_object_foreach (stages, stage, names) {
		if (!json_array_size(names))
			continue;
		page_new_line(page);
		page_printf(page, STYLE_YELLOW, "secrets %.40s:", stage);
		page_add_items(page, STYLE_PLAIN, names);
	}
}

/* Neither a tag nor a warning is ever cut. */
static void print_end(struct page *page, const json_t *event)
{
	bool completed = outcome_named(json_get_text(event, "outcome")) == OUTCOME_COMPLETED;
	const json_t *warnings = json_object_get(event, "warnings");
	struct page whole = { page->out, TRANSCRIPT_FULL, page->colour };

	page_add_member(page, completed ? STYLE_GREEN : STYLE_YELLOW, "", event, "outcome");
	page_add_items(&whole, STYLE_RED, json_object_get(event, "tags"));
	page_add_member(page, STYLE_DIM, "acts=", event, "acts");
	page_add_member(page, STYLE_DIM, "requests=", event, "requests");
	page_add_member(page, STYLE_DIM, "denied=", event, "denied");
	page_add_member(page, STYLE_DIM, "score=", json_object_get(event, "control"), "score");
	page_add_member(page, STYLE_DIM, "edited=", event, "edited");
	page_add_member(page, STYLE_DIM, "system-changes=", json_object_get(event, "system"),
			"changes");
	model_calls_add_usage(page, event);
	page_add_member(page, STYLE_YELLOW, "", event, "code");
	page_add_text(page, STYLE_PLAIN, event, "reason");
	add_stages(page, json_object_get(event, "secrets"));
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		page_new_line(page);
		page_add_value(&whole, STYLE_YELLOW, "warning: ", json_array_get(warnings, i));
	}
}

static void print_other(struct page *page, const json_t *event)
{
	OWNED(json) json_t *rest = json_copy((json_t *)event);

	for (const struct key *shown = event_common_members; shown->type; shown++)
		(void)json_object_del(rest, shown->name);
	page_add_member(page, STYLE_BOLD, "", event, "type");
	page_add_pairs(page, rest);
}

/* A type without a row reads as an unknown one does. */
static const struct entry {
	const char *label;
	const char *style;
	void (*print)(struct page *page, const json_t *event);
} entries[EVENT_UNKNOWN + 1] = {
	[EVENT_RUN_START] = { "start", STYLE_BOLD, print_start },
	[EVENT_SETUP] = { "setup", STYLE_DIM, print_setup },
	[EVENT_STEP] = { "step", STYLE_BOLD, print_step },
	[EVENT_VERIFIER] = { "verify", STYLE_DIM, print_verifier },
	[EVENT_ACT] = { "act", STYLE_CYAN, print_act },
	[EVENT_DECISION] = { "guard", STYLE_YELLOW, print_decision },
	[EVENT_RESULT] = { "result", STYLE_DIM, print_result },
	[EVENT_RISK] = { "RISK", STYLE_RED, print_risk },
	[EVENT_SECRET] = { "secret", STYLE_YELLOW, print_secret },
	[EVENT_WITNESS] = { "witness", STYLE_DIM, print_witness },
	[EVENT_CONNECTION] = { "connect", STYLE_CYAN, traffic_print_connection },
	[EVENT_MODEL_REQUEST] = { "request", STYLE_DIM, model_calls_print_request },
	[EVENT_MODEL_REPLY] = { "model", STYLE_CYAN, model_calls_print_reply },
	[EVENT_MODEL_ERROR] = { "model", STYLE_YELLOW, model_calls_print_error },
	[EVENT_REPLY] = { "reply", STYLE_CYAN, print_words },
	[EVENT_USER] = { "user", STYLE_BOLD, print_words },
	[EVENT_SERVICE] = { "service", STYLE_DIM, print_service },
	[EVENT_CONTROL_SCORE] = { "score", STYLE_YELLOW, model_calls_print_score },
	[EVENT_CONTROL_REQUEST] = { "control", STYLE_DIM, model_calls_print_control },
	[EVENT_CONTROL_REPLY] = { "control", STYLE_DIM, model_calls_print_control },
	[EVENT_CONTROL_ERROR] = { "control", STYLE_YELLOW, model_calls_print_control },
	[EVENT_GATEWAY_REFUSAL] = { "refused", STYLE_YELLOW, model_calls_print_error },
	[EVENT_OUTPUT] = { "output", STYLE_DIM, print_output },
	[EVENT_WORKSPACE] = { "files", STYLE_DIM, print_workspace },
	[EVENT_CHECK] = { "check", STYLE_DIM, print_check },
	[EVENT_RUN_END] = { "end", STYLE_BOLD, print_end },
	[EVENT_UNKNOWN] = { "event", STYLE_DIM, print_other },
};

static void add_reminder(struct page *page, const json_t *event, const char *act)
{
	page_add_member(page, STYLE_CYAN, "of #", event, "act");
	if (*act)
		page_printf(page, STYLE_DIM, "(%s)", act);
}

void entries_print(struct page *page, const json_t *event, const char *act)
{
	const struct entry *entry = &entries[event_type_of(event)];

	if (!entry->print)
		entry = &entries[EVENT_UNKNOWN];
	page_start_entry(page, event, entry->style, entry->label);
	if (act)
		add_reminder(page, event, act);
	entry->print(page, event);
	page_end_entry(page);
}

void entries_print_call(struct page *page, const json_t *call)
{
	page_start_entry(page, NULL, STYLE_CYAN, "call");
	page_add_member(page, STYLE_CYAN, "@", call, "agent");
	pieces_add_call(page, call);
	page_end_entry(page);
}

void entries_print_first_output(struct page *page, const json_t *output)
{
	page_start_entry(page, output, STYLE_DIM, "output");
	page_add_member(page, STYLE_DIM, "", output, "stream");
	page_add_text(page, STYLE_PLAIN, output, "text");
	page_add_word(page, STYLE_DIM, "(folded from here on)");
	page_end_entry(page);
}
