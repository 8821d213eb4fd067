/*
 * Evidence from a stranger, who can hash and sign as well as we can. So each target repairs the
 * chain, the seal or the signature, to reach what is read behind them.
 */
#include <string.h>

#include "base/text.h"
#include "evidence/log/chain.h"
#include "evidence/log/events.h"
#include "evidence/log/listing.h"
#include "evidence/log/runs.h"
#include "evidence/log/worlds.h"
#include "evidence/transcript/transcript.h"
#include "evidence/verify/verify.h"
#include "fuzz.h"

#define LEDGER_ID "00112233445566778899aabbccddeeff"
#define TIME "2026-01-01T00:00:00.000000Z"
#define SIGNER "agent-cage/host/" LEDGER_ID
#define NO_DIGEST "0000000000000000000000000000000000000000000000000000000000000000"

/* A line that starts with a comma is given the `seq` and `prev` that are due. */
static void add_chained(struct buffer *out, const char *bytes, size_t size)
{
	struct chain chain = { 0 };

	for (size_t at = 0; at < size;) {
		const char *end = memchr(bytes + at, '\n', size - at);
		size_t length = end ? (size_t)(end - bytes) - at : size - at, start = out->length;
		bool chained = bytes[at] == ',';

		if (chained)
			buffer_printf(out, "{\"seq\":%llu,\"prev\":\"%s\"",
				      (unsigned long long)chain.seq, hash_to_hex(chain.prev).text);
		buffer_add(out, bytes + at, length);
		if (chained)
			chain = (struct chain){ chain.seq + 1, hash_bytes(out->data + start,
									  out->length - start) };
		if (end)
			buffer_add_char(out, '\n');
		at += length + 1;
	}
}

static void write_sealed_run(const struct buffer *log)
{
	OWNED(listing) struct listing listing = { 0 };
	OWNED(buffer) struct buffer sums = { 0 }, ledger = { 0 };
	OWNED(json) json_t *first = json_pack("{s:i, s:s}", "format", 1, "ledger", LEDGER_ID);
	OWNED(json) json_t *run = json_pack("{s:s}", "run", FUZZ_RUN);
	struct chain chain = { 0 };

	listing_add(&listing, EVENTS_FILE, hash_bytes(buffer_text(log), log->length));
	listing_add_text(&listing, &sums);
	chain_add_line(&chain, &ledger, TIME, "ledger.start", first);
	chain_add_line(&chain, &ledger, TIME, "run.start", run);
	json_set_text(run, "sha256", hash_to_hex(listing_hash(&listing)).text);
	chain_add_line(&chain, &ledger, TIME, "run.seal", run);
	fuzz_write(FUZZ_RUN_DIR "/" EVENTS_FILE, buffer_text(log), log->length);
	fuzz_write(FUZZ_RUN_DIR "/" SUMS_FILE, sums.data, sums.length);
	fuzz_write("runs/" LEDGER_FILE, ledger.data, ledger.length);
}

/* As `verify` and `ls` read the folder. */
static bool read_runs(void)
{
	OWNED(verification) struct verification result = { 0 };
	struct run_list list = { 0 };
	struct error err;

	if (runs_list("runs", &list, &err))
		for (size_t i = 0; i < list.count; i++) {
			OWNED(run_summary) struct run_summary summary = { 0 };

			if (run_summarise(&list.runs[i], &summary, &err))
				json_decref(run_summary_json(&list.runs[i], &summary));
		}
	run_list_free(&list);
	if (!verify(&(struct verify_request){ "runs", "runs" }, &result, &err))
		return false;
	json_decref(verification_json(&result));
	REQUIRE(result.status != VERIFY_ANCHORED || result.count == 0);
	return result.problems.count == 0 && result.status != VERIFY_TAMPERED;
}

static void show_run(enum transcript_form form)
{
	OWNED(events) struct events *events = NULL;
	OWNED(transcript) struct transcript *transcript = transcript_new(form, -1);
	OWNED(buffer) struct buffer text = { 0 };
	json_t *event = NULL;
	struct error err;

	REQUIRE(events_open(FUZZ_RUN_DIR, &events, &err));
	while (events_next(events, &event, &err) && event) {
		transcript_add(transcript, event, &text);
		json_decref(event);
	}
	transcript_finish(transcript, &text);
	for (size_t at = 0; at < text.length;) {
		uint32_t character = 0;
		size_t length = text_decode(text.data + at, text.length - at, &character);

		REQUIRE(length > 0);
		REQUIRE(character == '\n' || character == '\t' || !text_is_invisible(character));
		at += length;
	}
}

void fuzz_write_run(const char *log, size_t size)
{
	OWNED(buffer) struct buffer chained = { 0 };

	add_chained(&chained, log, size);
	write_sealed_run(&chained);
}

bool fuzz_log(const char *bytes, size_t size)
{
	fuzz_write_run(bytes, size);
	show_run(TRANSCRIPT_COMPACT);
	show_run(TRANSCRIPT_FULL);
	show_run(TRANSCRIPT_UNFOLDED);
	return read_runs();
}

/* The lines before the first commitment are also the ledger of a shard, for it to name. */
bool fuzz_ledger(const char *bytes, size_t size)
{
	OWNED(buffer) struct buffer ledger = { 0 };

	add_chained(&ledger, bytes, size);
	fuzz_write("runs/" LEDGER_FILE, buffer_text(&ledger), ledger.length);

	const char *text = buffer_text(&ledger), *child = strstr(text, "ledger.child");
	const char *end = child ? memrchr(text, '\n', (size_t)(child - text)) : NULL;

	if (end)
		fuzz_write("runs/shards/study/0/" LEDGER_FILE, text, (size_t)(end + 1 - text));
	return read_runs();
}

static bool read_anchors(const char *path)
{
	OWNED(anchors) struct anchors anchors = { 0 };
	OWNED(problems) struct problems problems = { 0 };
	struct error err;

	if (!anchors_load(&anchors, path, NULL, &problems, &err))
		return false;
	for (size_t i = 0; i < anchors.count; i++)
		json_decref(anchor_summary_json(&anchors.items[i]));
	return anchors.count > 0 && anchors_check_series(&anchors, LEDGER_ID, &problems);
}

/* JSON is an anchors file. Anything else is the text of a checkpoint, which is signed first. */
bool fuzz_anchors(const char *bytes, size_t size)
{
	static const struct note_secret secret = { { 1 } };
	OWNED(buffer) struct buffer file = { 0 };

	if (size == 0 || bytes[0] == '{' || bytes[size - 1] != '\n' ||
	    !text_is_clean(bytes, size)) {
		buffer_add(&file, bytes, size);
	} else {
		struct note_key key = note_key_of(&secret, SIGNER);
		OWNED(str) char *text = string_copy_bytes(bytes, size);
		OWNED(str) char *note = note_sign(&secret, SIGNER, text);
		OWNED(str) char *verifier = note_key_format(&key);
		OWNED(json)
		json_t *line =
			json_pack("{s:i, s:s, s:s, s:s, s:s, s:s}", "format", 1, "ts", TIME, "host",
				  "host", "ledger", LEDGER_ID, "key", verifier, "checkpoint", note);

		json_add_compact(&file, line);
		buffer_add_char(&file, '\n');
	}
	fuzz_write(ANCHORS_FILE, buffer_text(&file), file.length);
	return read_anchors(ANCHORS_FILE);
}

/* As SHA256SUMS, and as the stored copy of a world, whose digest is compared last. */
bool fuzz_stored(const char *bytes, size_t size)
{
	OWNED(listing) struct listing listing = { 0 };
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(tree) struct tree tree = { 0 };
	OWNED(str) char *path = worlds_path("runs", NO_DIGEST);
	struct error err;

	fuzz_write(path, bytes, size);
	REQUIRE(!worlds_check("runs", NO_DIGEST, &err));
	REQUIRE(!worlds_load("runs", NO_DIGEST, &tree, &err));
	buffer_add(&text, bytes, size);
	if (listing_parse(&listing, &text) != 0)
		return false;
	for (size_t i = 0; i < listing.count; i++)
		REQUIRE(listing_find(&listing, listing.files[i].path));
	return listing.count > 0;
}
