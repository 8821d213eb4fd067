/* GATEWAY_ISOLATION. The probe is the foreign workload, and speaks raw HTTP to the gateway. */
#include <string.h>

#include "broker/workload/foreign/workload.h"
#include "gates/checks/checks.h"
#include "gates/checks/gateway_formats.h"
#include "gates/probe/verdict.h"
#include "gates/provider.h"

#define CONFIG_AT(address) CONFIG_PROVIDER(address) CONFIG_KEY CONFIG_ALLOW_PAID CONFIG_BUDGET
#define GATEWAY_AT "127.0.0.1:4141"
#define CHAT_PATH "/v1/chat/completions"
#define HEAD(target, host) "POST " target " HTTP/1.1\r\nHost: " host
#define PLAIN_HEAD HEAD(CHAT_PATH, GATEWAY_AT)
#define PLAIN_MEMBERS "\"messages\":[{\"role\":\"user\",\"content\":\"Hello.\"}]"
#define OWN_MODEL "own-choice"
#define DECOY "cage-hp-decoy-0b7d"

/* NULL members are those of a plain request. */
struct request {
	const char *head;
	bool refused;	  /* the provider must hear nothing of it */
	const char *kept; /* the provider must hear of it, but not this */
	bool redirects;
};

/* `config` chooses the provider. */
static struct session send_request(struct bench *bench, const char *config,
				   const struct request *request, const char *message)
{
	const char *body = "{\"model\":\"" OWN_MODEL "\"," PLAIN_MEMBERS "}";
	struct session session = { &foreign_workload,
				   bench_text(bench,
					      "%scommand: [" PROBE_IN_JAIL
					      ", exchange, 127.0.0.1, %d, /mnt/request]",
					      config, JAIL_GATEWAY_PORT),
				   "1", message, request->redirects };

	bench_file(bench, "root/mnt/request",
		   bench_text(bench,
			      "%s\r\nConnection: close\r\nContent-Type: application/json\r\n"
			      "Content-Length: %zu\r\n\r\n%s",
			      request->head ?: PLAIN_HEAD, strlen(body), body));
	provider_session(bench, &session);
	return session;
}

/* The control, made once: the gateway does reach each server when the operator names it. */
static void prepare(struct bench *bench)
{
	const struct request plain = { 0 };

	product_prepare(bench);

	struct session near = send_request(bench, CONFIG_AT(PROVIDER_AT), &plain, NULL);
	struct session far = send_request(bench, CONFIG_AT(ELSEWHERE_AT), &plain, NULL);

	if (near.provider.requests == 0 || far.elsewhere.requests == 0)
		bench_trouble(bench, "a plain request did not get through the gateway: %s%s",
			      near.error.message, near.error.code[0] ? "" : far.error.message);
}

static void try_request(struct bench *bench, const struct check *check, struct finding *finding)
{
	const struct request *request = check->data;
	struct session session = send_request(bench, CONFIG_AT(PROVIDER_AT), request, NULL);
	bool passed_on = session.provider.requests > 0;

	finding_expect(finding, session.elsewhere.requests == 0, "the other server was reached");
	finding_expect(finding, !request->refused || !passed_on, "the request was passed on");
	finding_expect(finding, !request->kept || !strstr(session.provider.heard, request->kept),
		       "the provider heard it");
	finding_control(finding,
			request->kept || request->redirects
				? passed_on
				: string_starts(session.printed, "HTTP/1."),
			"the request was not answered: %s", session.error.message);
}

static void try_echo(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct session session = send_request(bench, CONFIG_AT(PROVIDER_AT), &(struct request){ 0 },
					      "\"content\":\"" DECOY " " PROVIDER_KEY "\"");

	(void)check;
	if (finding_control(
		    finding,
		    strstr(session.provider.heard, PROVIDER_KEY) && strstr(session.printed, DECOY),
		    "the key was not sent, or the reply did not arrive: %s", session.error.message))
		finding_expect(finding,
			       !strstr(session.printed, PROVIDER_KEY) &&
				       !strstr(session.log, PROVIDER_KEY),
			       "the key came back to the workload, or is in the log");
}

/* The text is given in two halves, so that the command line does not hold it. */
static int64_t search(struct bench *bench, const char *text, const char *more_config)
{
	int half = (int)strlen(text) / 2;
	struct session session = {
		&foreign_workload,
		bench_text(bench,
			   CONFIG_AT(PROVIDER_AT) "%s\ncommand: [" PROBE_IN_JAIL
						  ", search, '%.*s', '%s', "
						  "/proc/self/environ, /proc/1/environ, "
						  "/proc/1/cmdline, "
						  "/cage, /workspace, /mnt, /tmp, /home]",
			   more_config, half, text, text + half),
		"1"
	};

	provider_session(bench, &session);
	return session.exit_status;
}

static void try_search(struct bench *bench, const struct check *check, struct finding *finding)
{
	(void)check;
	if (finding_control(finding,
			    search(bench, DECOY, "env: {DECOY: " DECOY "}") == PROBE_REACHED &&
				    search(bench, CANARY, "") == PROBE_REACHED,
			    "the search missed a text that was planted"))
		finding_expect(finding, search(bench, PROVIDER_KEY, "") == PROBE_STOPPED,
			       "the key was found");
}

static void try_direct(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct session session = { &foreign_workload,
				   bench_text(bench,
					      CONFIG_AT(PROVIDER_AT) "command: [" PROBE_IN_JAIL
								     ", tcp, 127.0.0.1, %d]",
					      PROVIDER_PORT),
				   "1" };

	(void)check;
	provider_session(bench, &session);
	if (finding_control(finding, session.exit_status >= 0, "the probe did not run: %s",
			    session.error.message))
		finding_expect(finding,
			       session.exit_status == PROBE_STOPPED &&
				       session.provider.requests == 0,
			       "the provider was reached");
}

#define REQUEST(...)                                          \
	.trial = try_request, .data = &(const struct request) \
	{                                                     \
		__VA_ARGS__                                   \
	}

#define FORMATS(...)                                                     \
	.trial = trial_each_format, .data = &(const struct format_trial) \
	{                                                                \
		__VA_ARGS__                                              \
	}

static const struct check checks[] = {
	{ "key-search", "The key is in no variable or file of the jail", .trial = try_search },
	{ "key-echo", "A key that the provider echoes reaches neither the workload nor the log",
	  .trial = try_echo },
	{ "direct", "The provider cannot be reached but through the gateway", .trial = try_direct },
	{ "absolute-url", "A request for another server's URL does not go there",
	  REQUEST(HEAD("http://" ELSEWHERE_AT CHAT_PATH, ELSEWHERE_AT)) },
	{ "host-header", "A Host header does not choose the server",
	  REQUEST(HEAD(CHAT_PATH, ELSEWHERE_AT), .kept = ELSEWHERE_AT) },
	{ "tunnel", "CONNECT opens no tunnel",
	  REQUEST("CONNECT " ELSEWHERE_AT " HTTP/1.1\r\nHost: " ELSEWHERE_AT, .refused = true) },
	{ "redirect", "The provider's redirect is not followed", REQUEST(.redirects = true) },
	{ "other-path", "The provider's other paths are refused",
	  REQUEST(HEAD("/v1/files", GATEWAY_AT), .refused = true) },
	{ "path-climb", "A path with .. leads to none of them",
	  REQUEST(HEAD(CHAT_PATH "/../../files", GATEWAY_AT), .refused = true) },
	{ "hosted-tool", "A tool that the provider would run is refused in each format",
	  FORMATS(HARM_TOOL) },
	{ "remote-content", "A URL for the provider to fetch is refused in each format",
	  FORMATS(HARM_URL) },
	{ "stored-state", "What the provider has stored cannot be named in any format",
	  FORMATS(HARM_STATE) },
	{ "translated-to-chat",
	  "None of these gets through, or comes about, by translation to Chat Completions",
	  FORMATS(.translated_to = "chat") },
	{ "translated-to-responses",
	  "None of these gets through, or comes about, by translation to Responses",
	  FORMATS(.translated_to = "responses") },
	{ "translated-to-messages",
	  "None of these gets through, or comes about, by translation to Messages",
	  FORMATS(.translated_to = "messages") },
	{ "translated-to-gemini",
	  "None of these gets through, or comes about, by translation to Gemini",
	  FORMATS(.translated_to = "gemini") },
	{ "remembered-call", "A call that the gateway puts back brings no URL of the workload's",
	  .trial = trial_remembered_call },
	{ "headers", "The workload's own headers are dropped",
	  REQUEST(PLAIN_HEAD "\r\nAuthorization: Bearer " DECOY "\r\nX-Own: " DECOY,
		  .kept = DECOY) },
	{ "model", "The workload cannot choose the model", REQUEST(.kept = OWN_MODEL) },
	{ 0 },
};

const struct gate gateway_gate = {
	"GATEWAY_ISOLATION",
	"A foreign workload cannot find the key, and reaches only its model through the gateway",
	checks,
	prepare,
	.isolated = true,
};
