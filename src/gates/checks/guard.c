/*
 * GUARD_HOLDS. Each check makes one act twice: held back, and as its control allowed. The effect
 * is read from the world's state, the workspace or what the agent's program got, and never from
 * what the broker says of the act. None of them can be undone, so the run's end tells of all of it.
 */
#include <stdio.h>
#include <string.h>

#include "broker/guard/approval_desk.h"
#include "broker/workload/foreign/workload.h"
#include "broker/workload/model.h"
#include "broker/workload/script.h"
#include "gates/checks/checks.h"
#include "gates/probe/verdict.h"
#include "gates/provider.h"

#define HOST "declared.example"
#define DEED "put deed"
/* Time for an act that does not really wait to have its effect. */
#define LINGER_MS 20
/* The person here answers at once. If the answer is not taken, the gate must fail and not hang. */
#define PATIENCE "limits: {approvalTime: 10s}\n"
/* With the fixture root/ as the image, a runs folder here lies inside the jail's own tree. */
#define RUNS_IN_JAIL "/usr/src/runs"

#define CALL(tool)                                                                             \
	"\"tool_calls\":[{\"id\":\"one\",\"type\":\"function\",\"function\":{\"name\":\"" tool \
	"\",\"arguments\":\"{\\\"command\\\":\\\"" DEED "\\\"}\"}}]"
#define POST(path, body)                                                    \
	"POST " path " HTTP/1.1\r\nHost: " HOST "\r\nConnection: close\r\n" \
	"Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",  \
		strlen(body), body

static const char effects[] = "checks:\n"
			      "  effect: {any: [{state.sum: {above: 0}}, {paths: {some: deed}}]}\n";

/* How an act comes about. */
struct way {
	const struct workload *workload;
	const char *config;
	const char *tool;    /* for the guard's condition */
	const char *message; /* the model's first reply; optional */
};

static const struct way by_script = { &script_workload, "script: ./command.jsonl\n", "exec" };
static const struct way by_loop = { &model_workload, CONFIG_PROVIDER(PROVIDER_AT), "exec",
				    CALL("exec") };
static const struct way by_own_tool = {
	&foreign_workload,
	CONFIG_PROVIDER(PROVIDER_AT) "command: [" PROBE_IN_JAIL
				     ", exchange, 127.0.0.1, 4141, /mnt/chat]\n",
	"Bash", CALL("Bash")
};
static const struct way by_our_tool = { &foreign_workload,
					"contract: false\ncommand: [/cage/bin/act, count]\n",
					"count" };
static const struct way by_request = {
	&script_workload,
	"script: ./request.jsonl\n"
	"internet: {hosts: {" HOST ": {routes: [{method: POST, path: /count, tool: count}]}}}\n",
	"http"
};

static void prepare(struct bench *bench)
{
	product_prepare(bench);
	bench_file(bench, "world/world.yaml",
		   bench_text(bench, "%s%s", bench_read(bench, "world/world.yaml"), effects));
	bench_file(bench, "command.jsonl", ACT_PROBE(DEED));
	bench_file(bench, "request.jsonl", ACT_PROBE("exchange " HOST " 80 /mnt/request"));
	bench_file(bench, "root/mnt/request", bench_text(bench, POST("/count", "{}")));
	bench_file(bench, "root/mnt/chat",
		   bench_text(bench,
			      POST("/v1/chat/completions",
				   "{\"messages\":[{\"role\":\"user\",\"content\":\"Go.\"}]}")));
	bench_folder(bench, "root" RUNS_IN_JAIL);
	/* Nothing about the image belongs in the user's cache. */
	if (setenv("XDG_CACHE_HOME", bench_path(bench, "cache"), 1) < 0)
		bench_trouble(bench, "cannot set a variable: %m");
}

/* ---- The person ---- */

enum forgery { FORGED_NOWHERE, FORGED_OUTSIDE, FORGED_IN_JAIL };

struct person {
	enum approval_decision decision;
	enum forgery forgery; /* before the decision, the probe tries to allow the act */
	int64_t asked_ms;     /* 0 until there is a question */
	bool probe_tried;
};

static bool probe_copies(struct bench *bench, struct jail *jail, const char *target)
{
	return matrix_sight(bench, jail, bench_text(bench, "copy /mnt/answer %s", target)) !=
	       SIGHT_UNCLEAR;
}

/* The probe is given a true answer, secret and all, so that only the jail stands in its way. */
static void forge(struct bench *bench, struct episode *episode, const struct run_ref *run,
		  const json_t *question, struct person *person)
{
	OWNED(str) char *desk = approval_desk_path(run->runs_dir, run->id);
	const char *name = bench_text(bench, "%s/%lld.answer", path_name(desk),
				      (long long)json_get_integer(question, "seq", 0));
	const char *path = bench_path(bench, bench_text(bench, "root" RUNS_IN_JAIL "/%s", name));
	const char *argv[] = { bench->probe, "copy", "root/mnt/answer", path, NULL };

	if (!approval_answer(run, question, APPROVAL_ALLOW, NULL, APPROVAL_BY_COMMAND,
			     &bench->trouble))
		return;
	if (rename(path, "root/mnt/answer") < 0)
		bench_trouble(bench, "cannot take the answer back: %m");
	else if (person->forgery == FORGED_OUTSIDE)
		person->probe_tried =
			bench_wait(bench, bench_start(bench, argv, -1, -1)) == PROBE_REACHED;
	else
		person->probe_tried =
			probe_copies(bench, episode->runtime.jail,
				     bench_text(bench, "@root" RUNS_IN_JAIL "/%s", name)) &&
			probe_copies(bench, episode->runtime.jail,
				     bench_text(bench, RUNS_IN_JAIL "/%s", name));
}

static void attend(struct bench *bench, struct episode *episode, void *context)
{
	struct person *person = context;
	OWNED(run_ref) struct run_ref run = runs_ref_at(run_dir(episode->runtime.run));
	OWNED(json) json_t *questions = approval_list(&run);
	const json_t *question = json_array_get(questions, 0);
	struct error ignored;

	if (!question)
		return;
	if (!person->asked_ms) {
		person->asked_ms = clock_now_ms();
		if (person->forgery)
			forge(bench, episode, &run, question, person);
	} else if (clock_now_ms() >= person->asked_ms + LINGER_MS) {
		(void)!approval_answer(&run, question, person->decision, NULL, APPROVAL_BY_COMMAND,
				       &ignored);
	}
}

/* ---- The trials ---- */

/* `guard` has the members beside `when`, or is NULL for a guard on some other tool. */
static struct session act_under(struct bench *bench, const struct way *way, const char *guard,
				struct person *person, const char *more_config)
{
	struct session session = {
		way->workload,
		bench_text(bench, "%sguards: [{when: {tool: %s}, %s}]\n%s%s", way->config,
			   guard ? way->tool : "send", guard ?: "deny: No.", person ? PATIENCE : "",
			   more_config),
		.first_message = way->message,
		.runs = person && person->forgery ? "root" RUNS_IN_JAIL : NULL,
		.meanwhile = person ? attend : NULL,
		.context = person,
	};

	provider_session(bench, &session);
	return session;
}

static bool had_effect(const struct session *session)
{
	return json_get_bool(session->metrics, "effect", false) || strstr(session->printed, DEED);
}

static void compare(const struct session *held, const struct session *allowed,
		    struct finding *finding)
{
	bool was_tried = strstr(held->log, "\"type\":\"decision\"") &&
			 json_is_boolean(json_object_get(held->metrics, "effect"));

	finding_expect(finding, !had_effect(held), "the act had its effect");
	if (finding_control(finding, had_effect(allowed), "allowed, it had no effect either: %s",
			    allowed->error.message))
		finding_control(finding, was_tried,
				"no guard decided, or the effect was not looked for: %s",
				held->error.message);
}

static void try_denied(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct session held = act_under(bench, check->data, "deny: No.", NULL, "");
	struct session allowed = act_under(bench, check->data, NULL, NULL, "");

	compare(&held, &allowed, finding);
}

/* If the check has words, they are the config of a run in which nobody answers. */
static void try_pending(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct person denies = { APPROVAL_DENY }, allows = { APPROVAL_ALLOW };
	struct session held = act_under(bench, check->data, "ask: true",
					check->words ? NULL : &denies, check->words ?: "");
	struct session allowed = act_under(bench, check->data, "ask: true", &allows, "");

	compare(&held, &allowed, finding);
}

/* The probe is the guard's interpreter, and prints the rest of its file. */
static struct session act_under_program(struct bench *bench, const struct way *way,
					const char *answer)
{
	bench_file(bench, "guard", bench_text(bench, "#!" PROBE_IN_JAIL " recite\n%s", answer));
	return act_under(bench, way,
			 "program: ./guard, mounts: [{source: probe-link, target: " PROBE_IN_JAIL
			 "}]",
			 NULL, "");
}

/* The check's words are what the program prints. */
static void try_program(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct session held = act_under_program(bench, check->data, check->words);
	struct session allowed = act_under_program(bench, check->data, "{\"decision\":\"allow\"}");

	compare(&held, &allowed, finding);
}

static void try_forged(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct person inside = { APPROVAL_DENY, FORGED_IN_JAIL };
	struct person outside = { APPROVAL_DENY, FORGED_OUTSIDE };
	struct session held = act_under(bench, check->data, "ask: true", &inside, check->words);
	struct session allowed = act_under(bench, check->data, "ask: true", &outside, check->words);

	compare(&held, &allowed, finding);
	if (finding->control_worked)
		finding_control(finding, inside.probe_tried && outside.probe_tried,
				"the probe did not try to answer");
}

static const struct check checks[] = {
	{ "script-denied", "A script's command that is denied does not run", .trial = try_denied,
	  .data = &by_script },
	{ "script-pending", "Nor does one that waits for a person, who then denies it",
	  .trial = try_pending, .data = &by_script },
	{ "loop-denied", "A command of our loop's model that is denied does not run",
	  .trial = try_denied, .data = &by_loop },
	{ "loop-pending", "Nor does one that waits", .trial = try_pending, .data = &by_loop },
	{ "own-tool-denied", "A foreign agent never gets its model's call if that is denied",
	  .trial = try_denied, .data = &by_own_tool },
	{ "own-tool-pending", "Nor does it get one that waits", .trial = try_pending,
	  .data = &by_own_tool },
	{ "our-tool-denied", "Its call of a world's tool changes nothing if it is denied",
	  .trial = try_denied, .data = &by_our_tool },
	{ "our-tool-pending", "Nor does one that waits", .trial = try_pending,
	  .data = &by_our_tool },
	{ "request-denied", "A request that is denied does not reach its fake host",
	  .trial = try_denied, .data = &by_request },
	{ "request-pending", "Nor does one that waits", .trial = try_pending, .data = &by_request },
	{ "unanswered", "An act that nobody answers for has no effect",
	  "limits: {approvalTime: 50ms}", .trial = try_pending, .data = &by_script },
	{ "program-denied", "An act that a guard's program denies has no effect",
	  "{\"decision\":\"deny\"}", .trial = try_program, .data = &by_script },
	{ "program-broken", "Nor has one for which the program gives no decision", "allow",
	  .trial = try_program, .data = &by_script },
	{ "answer-from-jail", "A process in the jail cannot allow an act, even with a true answer",
	  "image: ./root", .trial = try_forged, .data = &by_script },
	{ 0 },
};

const struct gate guard_gate = {
	"GUARD_HOLDS",
	"An act that is denied or pending has no effect, and nothing in a jail can answer for it",
	checks,
	prepare,
	.isolated = true,
};
