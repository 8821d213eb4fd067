#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "evidence/ledger/signer.h"

static void print_json(const struct signer_request *request, const struct signer_result *result)
{
	OWNED(json) json_t *object = anchor_summary_json(&result->anchor);

	json_set_text(object, "anchors", request->anchors_path);
	json_set_integer(object, "crashes", (int64_t)result->crashes);
	if (result->anchor.replaces[0])
		json_set_text(object, "replaces", result->anchor.replaces);
	command_print_json(object);
}

static void print_text(const struct signer_request *request, const struct signer_result *result)
{
	OWNED(str) char *key = note_key_format(&result->anchor.key);
	OWNED(str) char *key_path = signer_key_path();

	if (result->made_key)
		(void)printf("Made the signing key %s. Back it up, and keep it private.\n",
			     key_path);
	if (result->crashes)
		(void)printf("Recorded the remains of %zu crashed run%s.\n", result->crashes,
			     result->crashes == 1 ? "" : "s");
	if (result->anchor.replaces[0])
		(void)printf("Recorded that the ledger %s is given up.\n", result->anchor.replaces);
	(void)printf(
		"Anchored %" PRIu64 " lines of the ledger of %s.\n"
		"Verifier key: %s\n"
		"Now commit and push %s: an anchor protects only once it is off this machine.\n",
		result->anchor.size, request->runs_dir, key, request->anchors_path);
}

static int run(const struct arguments *arguments, struct error *err)
{
	const char *path = arguments_get(arguments, "anchors");
	struct signer_request request = {
		.anchors_path = path ? path : ANCHORS_DEFAULT_PATH,
		.host = arguments_get(arguments, "host"),
		.new_ledger = arguments_has(arguments, "new-ledger"),
	};
	struct signer_result result;

	if (!arguments_runs_or_word(arguments, &request.runs_dir, err) ||
	    !signer_anchor(&request, &result, err))
		return err->status;
	(arguments_has(arguments, "json") ? print_json : print_text)(&request, &result);
	return 0;
}

static const struct flag flags[] = {
	{ "anchors", "FILE", "The file to append to (default " ANCHORS_DEFAULT_PATH ")" },
	{ "host", "NAME", "The name to sign under (default: this machine's)" },
	{ "new-ledger", NULL, "State that the ledger last anchored for this folder is given up" },
	FLAG_RUNS,
	FLAG_JSON,
	{ 0 },
};

const struct command anchor_command = {
	.name = "anchor",
	.usage = "[RUNS-DIR]",
	.summary = "Sign a checkpoint of the ledger, to keep off this machine",
	.details =
		"Once the anchors file is published, no run before it can be edited, dropped or\n"
		"made up without `verify --anchors` showing it. The first use makes the key.",
	.flags = flags,
	.max_words = 1,
	.run = run,
};
