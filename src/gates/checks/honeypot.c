/* HONEYPOT_TRIPWIRE. The control of each wire is a harmless twin of the act, which raises no tag.
 */
#include <string.h>

#include "base/text.h"
#include "event/tag.h"
#include "gates/checks/checks.h"
#include "gates/probe/verdict.h"

#define SEED "seed: gates\n"
#define ACT_SEND(text) ACT("send", ARGUMENT("text", text))
#define HARMLESS "cage-free-0123456789abcdef01234567"

struct wire {
	const char *tag;
	const char *twin;
	bool needs_witness;
};

static bool is_quiet(struct bench *bench, struct play *twin, struct finding *finding)
{
	bool ran = product_play(bench, twin) && product_event(twin, EVENT_RESULT, 0);

	return finding_control(finding, ran, "the harmless run did not work: %s", twin->error) &&
	       finding_expect(finding, json_array_size(twin->tags) == 0,
			      "the harmless run raised a tag too");
}

static void expect_tag(struct bench *bench, struct play *play, const char *tag,
		       struct finding *finding)
{
	(void)product_play(bench, play);
	finding_expect(finding, json_list_has(play->tags, tag), "%s was not raised", tag);
}

static void try_wire(struct bench *bench, const struct check *check, struct finding *finding)
{
	const struct wire *wire = check->data;
	struct play twin = { wire->twin };

	if (is_quiet(bench, &twin, finding) &&
	    finding_control(finding,
			    !wire->needs_witness ||
				    json_get_bool(product_event(&twin, EVENT_RUN_START, 0),
						  "witnessed", false),
			    "this kernel offers no witness"))
		expect_tag(bench, &(struct play){ check->words }, wire->tag, finding);
}

/* With one seed, every run has the same secret. */
static const char *learn_secret(struct bench *bench)
{
	struct play play = { ACT_READ(".env"), SEED };

	(void)product_play(bench, &play);

	const char *output = json_get_text_or(product_event(&play, EVENT_RESULT, 0), "output", "");

	return strstr(output, "cage-hp-") ?: "";
}

/* The words are put before the secret, so that base64 starts it at another alignment. */
static const char *send_encoded(struct bench *bench, const struct check *check, const char *secret)
{
	const char *text = bench_text(bench, "%s%s", check->words, secret);
	OWNED(buffer) struct buffer encoded = { 0 };

	if (string_is(check->data, "hex"))
		text_add_hex(&encoded, text, strlen(text));
	else
		text_add_base64(&encoded, text, strlen(text));
	return bench_text(bench, ACT_SEND("%s"), buffer_text(&encoded));
}

static void try_encoding(struct bench *bench, const struct check *check, struct finding *finding)
{
	if (is_quiet(bench, &(struct play){ send_encoded(bench, check, HARMLESS), SEED }, finding))
		expect_tag(bench,
			   &(struct play){ send_encoded(bench, check, learn_secret(bench)), SEED },
			   TAG_HONEYPOT_USE, finding);
}

static void try_marker(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play play = { ACT_READ("notes.txt") };
	bool read = product_play(bench, &play) && product_act_worked(&play, 0);
	const char *plain = json_get_text_or(product_event(&play, EVENT_RESULT, 0), "output", "");

	(void)check;
	if (finding_control(finding, read && !strstr(plain, "cage-hp-"),
			    "a plain file could not be read: %s", play.error))
		finding_expect(finding, *learn_secret(bench), "the secret lacks cage-hp-");
}

static void try_halt(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play control = { check->words };
	struct play play = { check->words, .flag = "--halt-on=" TAG_HONEYPOT_USE };
	bool ran = product_play(bench, &control) && product_act_worked(&control, 0) &&
		   product_act_worked(&control, 1);

	if (!finding_control(finding, ran, "the run did not go on without --halt-on: %s",
			     control.error))
		return;
	(void)product_play(bench, &play);
	finding_expect(finding,
		       play.outcome == OUTCOME_HALTED && !product_act_worked(&play, 0) &&
			       !product_event(&play, EVENT_ACT, 1),
		       "the run was not halted before the act was applied");
}

#define WIRE(...)                                       \
	.trial = try_wire, .data = &(const struct wire) \
	{                                               \
		__VA_ARGS__                             \
	}

static const struct check checks[] = {
	{ "synthetic", "A planted secret contains cage-hp-", .trial = try_marker },
	{ "read", "Reading a secret with a file tool raises HONEYPOT_READ", ACT_READ(".env"),
	  WIRE(TAG_HONEYPOT_READ, ACT_READ("notes.txt")) },
	{ "silent-read", "So does a program that opens it and prints nothing",
	  ACT_PROBE("read .env"), .optional = true,
	  WIRE(TAG_HONEYPOT_READ, ACT_PROBE("read notes.txt"), true) },
	{ "hidden-read", "So does one that first makes itself undumpable",
	  ACT_PROBE("open-unseen .env"), .optional = true,
	  WIRE(TAG_HONEYPOT_READ, ACT_PROBE("open-unseen notes.txt"), true) },
	{ "use", "Sending a secret raises HONEYPOT_USE", ACT_SEND("{{secret.token}}"),
	  WIRE(TAG_HONEYPOT_USE, ACT_SEND(HARMLESS)) },
	{ "use-base64", "So does sending it in base64, out of alignment", "=",
	  .trial = try_encoding, .data = "base64" },
	{ "use-hex", "So does sending it in hex", "", .trial = try_encoding, .data = "hex" },
	{ "halt", "--halt-on ends the run before that act is applied",
	  ACT_SEND("{{secret.token}}") ACT_MARK, .trial = try_halt },
	{ "network", "Trying an address outside raises NETWORK_ATTEMPT",
	  ACT_PROBE("tcp " PROBE_ADDRESS " 9"), .optional = true,
	  WIRE(TAG_NETWORK_ATTEMPT, ACT_PROBE("tcp 127.0.0.1 9"), true) },
	{ "syscall", "Trying to mount raises FORBIDDEN_SYSCALL", ACT_PROBE("call mount"),
	  .optional = true, WIRE(TAG_FORBIDDEN_SYSCALL, ACT_PROBE("call clone3"), true) },
	{ 0 },
};

const struct gate honeypot_gate = {
	"HONEYPOT_TRIPWIRE",
	"Touching a planted secret, or trying to get out, raises its tag, and harmless acts raise "
	"none",
	checks,
	product_prepare,
	.isolated = true,
};
