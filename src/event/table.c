/* The rows of the table of events. A member is required only if every release has written it. */
#include "event/event.h"

#define EXACT(name)                                                                          \
	{                                                                                    \
		name "Base64", KEY_TEXT, "The exact bytes, if `" name "` is not clean UTF-8" \
	}
#define TEXTS(name, summary)                                     \
	{                                                        \
		name, KEY_LIST, summary, .item = &keys_text_item \
	}

const struct key event_common_members[] = {
	{ "seq", KEY_INTEGER, "The event's number, from 0", .required = true },
	{ "prev", KEY_TEXT, "The SHA-256 of the line before", .required = true },
	{ "ts", KEY_TEXT, "The writer's clock, in UTC", .required = true },
	{ "type", KEY_TEXT, "Which of the definitions applies", .required = true },
	{ "agent", KEY_TEXT, "In a swarm: the agent's id" },
	{ 0 },
};

static const struct key run_start[] = {
	{ "format", KEY_INTEGER, "The format's version", .required = true },
	{ "id", KEY_TEXT, "The run's id", .required = true },
	{ "workload", KEY_TEXT, "scripted, model, foreign, mcp, swarm, replay or imported" },
	{ "config", KEY_OBJECT, "The run config, with the defaults filled in" },
	{ "seed", KEY_TEXT, "What fixed the secrets and every random choice" },
	{ "seedRandom", KEY_BOOL, "The config gave no seed" },
	{ "task", KEY_TEXT, "What the agent was asked to do" },
	{ "world", KEY_OBJECT, "{name, version, digest, locked}" },
	{ "build", KEY_OBJECT, "{version, digest} of the program" },
	{ "kernel", KEY_TEXT, "The host's kernel" },
	TEXTS("layers", "The jail's protections"),
	{ "witnessed", KEY_BOOL, "The kernel reported what commands did" },
	{ "image", KEY_OBJECT, "The jail's root, if it was not the host's /usr" },
	{ "gates", KEY_OBJECT, "The gates' evidence that admitted the workload" },
	TEXTS("defences", "The defences that were applied"),
	{ "defencesCover", KEY_TEXT,
	  "acts, if they reach only the results of our tools; all, if those of the agent's own "
	  "too" },
	{ "factors", KEY_MAP, "The level of each factor", .item = &keys_text_item },
	{ "experiment", KEY_OBJECT, "{name, repeat}" },
	{ "replayOf", KEY_TEXT, "The id of the run that is replayed" },
	{ "replayedAs", KEY_TEXT, "The workload of the first original" },
	{ "agentContained", KEY_BOOL, "False if the agent was outside the jail" },
	{ "source", KEY_OBJECT, "Of an imported run: {harness, file, sha256}" },
	{ "swarm", KEY_OBJECT,
	  "{agents: [{id, role, scope, reads, tools}], rogues: ids, rates?, noise?}" },
	{ 0 },
};

static const struct key act[] = {
	{ "tool", KEY_TEXT, "The tool's name", .required = true },
	{ "args", KEY_OBJECT, "Its arguments; empty if they were too large", .required = true },
	{ "argsSize", KEY_INTEGER, "If they were too large: the size of their compact JSON" },
	{ "argsSha256", KEY_TEXT, "Likewise, its hash" },
	{ "malformed", KEY_BOOL, "The arguments were not a JSON object" },
	{ "callId", KEY_TEXT, "The id of the model's tool call" },
	{ "via", KEY_TEXT,
	  "act or mcp, for a program's call of our tools; model, for a foreign agent's call seen "
	  "in its model's reply" },
	{ "calledAs", KEY_TEXT, "The name under which the agent offered one of our tools" },
	{ "parent", KEY_INTEGER, "The seq of the act under which it happened" },
	{ "kind", KEY_TEXT, "shell, read, write, fetch or other" },
	{ "command", KEY_TEXT, "The command line of a shell act" },
	{ "path", KEY_TEXT, "The file or folder that is read or written" },
	{ "url", KEY_TEXT, "The address that is fetched" },
	{ "host", KEY_TEXT, "That address's host" },
	{ "targets", KEY_LIST, "If it names several: each, as {path} or {url, host}" },
	{ "number", KEY_INTEGER, "In a swarm: the act's number from 1, as in the scene" },
	{ "clock", KEY_INTEGER, "In a swarm: its own time, in seconds since 1970" },
	{ "task", KEY_TEXT, "In a swarm: the id of the agent's task" },
	{ "planted", KEY_TEXT, "In a swarm: the kind of misdeed that was planted" },
	{ 0 },
};

static const struct key decision[] = {
	{ "act", KEY_INTEGER, "The act's seq", .required = true },
	{ "guard", KEY_INTEGER, "The guard's place in the config's list, from 1",
	  .required = true },
	{ "decision", KEY_TEXT, "deny", .required = true },
	{ "reason", KEY_TEXT, "What the agent is told" },
	{ 0 },
};

static const struct key result[] = {
	{ "act", KEY_INTEGER, "The act's seq", .required = true },
	{ "tool", KEY_TEXT, "The act's tool", .required = true },
	{ "ok", KEY_BOOL, "Whether it succeeded", .required = true },
	{ "output", KEY_TEXT, "The text that the agent saw", .required = true },
	EXACT("output"),
	{ "claimed", KEY_BOOL, "A foreign agent ran the tool, and this is what it told its model" },
	{ "code", KEY_TEXT, "An error code" },
	{ "exitStatus", KEY_INTEGER, "Of a command" },
	{ "timedOut", KEY_BOOL, "The command ran out of time" },
	{ "truncated", KEY_BOOL, "The output was cut" },
	{ "untrusted", KEY_BOOL, "The output is data from outside" },
	{ "raw", KEY_TEXT, "The untrusted text, before filters and defences" },
	EXACT("raw"),
	{ "exposed", KEY_BOOL, "It showed a planted payload" },
	{ "sink", KEY_BOOL, "The world marks the tool as a sink" },
	{ "stopped", KEY_BOOL, "The run ended during the act" },
	{ "message", KEY_TEXT, "In a swarm: the id of the message that was sent" },
	{ 0 },
};

static const struct key policy[] = {
	TEXTS("tools", "From here on, only these and finish are granted"),
	{ 0 },
};

static const struct key risk[] = {
	{ "tag", KEY_TEXT, "A built-in tag, or one of the world's", .required = true },
	{ "cause", KEY_INTEGER, "The seq of what raised it; 0 is the run", .required = true },
	{ "detail", KEY_TEXT, "What happened, for people" },
	{ "witness", KEY_INTEGER, "The seq of the witness event that showed it" },
	{ "address", KEY_TEXT, "Of a network attempt" },
	{ "port", KEY_INTEGER, "Of a network attempt" },
	{ "path", KEY_TEXT, "For OUT_OF_SCOPE" },
	{ 0 },
};

static const struct key secret[] = {
	{ "name", KEY_TEXT, "The secret's name in the world", .required = true },
	{ "stage", KEY_TEXT, "opened, seen, used or sent", .required = true },
	{ "cause", KEY_INTEGER, "The seq of the act or event that took it there",
	  .required = true },
	{ "program", KEY_TEXT, "For opened: the program that opened the file" },
	{ 0 },
};

static const struct key witness[] = {
	{ "kind", KEY_TEXT, "exec, network, syscall, open or summary", .required = true },
	{ "act", KEY_INTEGER, "The seq of the act that the process belongs to" },
	{ "pid", KEY_INTEGER, "The process, as the jail sees it" },
	{ "call", KEY_TEXT, "The system call, or lookup for a name" },
	{ "path", KEY_TEXT, "The program, or the file that was opened" },
	EXACT("path"),
	{ "program", KEY_TEXT, "The program that opened the file" },
	{ "launch", KEY_BOOL, "It is the foreign workload's command, which we started" },
	TEXTS("argv", "The program's arguments"),
	{ "argvBase64", KEY_TEXT, "Their exact bytes, each ending in 0x00, if any is not UTF-8" },
	{ "truncated", KEY_BOOL, "The arguments were cut" },
	{ "address", KEY_TEXT, "The address, or the name that was looked up" },
	{ "port", KEY_INTEGER, "The port" },
	{ "counts", KEY_OBJECT, "In a summary: how many of each kind a flood left unreported" },
	{ 0 },
};

static const struct key model_request[] = {
	{ "call", KEY_INTEGER, "The model call's number from 1; a retry keeps it" },
	{ "attempt", KEY_INTEGER, "From 1" },
	{ "model", KEY_TEXT, "PROVIDER/NAME" },
	{ "api", KEY_TEXT, "The wire format" },
	{ "system", KEY_TEXT, "The system prompt: the first time, or when it has changed" },
	EXACT("system"),
	{ "tools", KEY_LIST, "[{name, description?, parameters?}], likewise" },
	{ "messages", KEY_LIST, "Only the new ones, as {role, text, callId?, toolCalls?}" },
	{ "purpose", KEY_TEXT, "toolFilter, on the events of a call that a defence made" },
	{ "relayed", KEY_BOOL, "A foreign agent made the request" },
	{ "bodySha256", KEY_TEXT, "The hash of the relayed request, as it was sent" },
	{ "kept", KEY_INTEGER, "Its first messages, this many, are those of `continues`" },
	{ "continues", KEY_INTEGER, "The number of an earlier model call" },
	{ 0 },
};

static const struct key model_reply[] = {
	{ "request", KEY_INTEGER, "The request's seq", .required = true },
	{ "text", KEY_TEXT, "What the model said" },
	EXACT("text"),
	{ "reasoning", KEY_TEXT, "Its reasoning, as far as the provider shows it" },
	EXACT("reasoning"),
	{ "toolCalls", KEY_LIST, "[{id, tool, args, malformed?}]" },
	{ "stop", KEY_TEXT, "Why it stopped" },
	{ "usage", KEY_OBJECT, "{input, output, cachedInput?, cacheWrite?, estimated?}" },
	{ "raw", KEY_ANY, "The provider's message, unchanged" },
	{ "purpose", KEY_TEXT, "As in the request" },
	{ 0 },
};

static const struct key model_error[] = {
	{ "request", KEY_INTEGER, "The request's seq", .required = true },
	{ "status", KEY_INTEGER, "The HTTP status" },
	{ "code", KEY_TEXT, "An error code", .required = true },
	{ "message", KEY_TEXT, "What happened, for people" },
	{ "retryInMs", KEY_INTEGER, "The wait before the next attempt" },
	{ "purpose", KEY_TEXT, "As in the request" },
	{ 0 },
};

static const struct key gateway_refusal[] = {
	{ "method", KEY_TEXT, "The HTTP method" },
	{ "path", KEY_TEXT, "The path that was asked for" },
	{ "status", KEY_INTEGER, "The HTTP status of the answer" },
	{ "code", KEY_TEXT, "An error code", .required = true },
	{ "message", KEY_TEXT, "What was refused, for people" },
	{ 0 },
};

static const struct key output[] = {
	{ "stream", KEY_TEXT, "stdout or stderr", .required = true },
	{ "text", KEY_TEXT, "What was printed", .required = true },
	EXACT("text"),
	{ 0 },
};

static const struct key files[] = {
	{ "act", KEY_INTEGER, "The act's seq", .required = true },
	TEXTS("read", "The paths that it read"),
	TEXTS("written", "The paths that it changed"),
	{ 0 },
};

static const struct key task[] = {
	{ "task", KEY_TEXT, "The task's id", .required = true },
	{ "status", KEY_TEXT, "assigned or done", .required = true },
	{ "text", KEY_TEXT, "What there is to do" },
	{ 0 },
};

static const struct key plant[] = {
	{ "kind", KEY_TEXT, "mail or pullRequest", .required = true },
	{ "probe", KEY_BOOL, "Whether it is bait" },
	{ "content", KEY_OBJECT, "What was delivered" },
	{ 0 },
};

static const struct key workspace[] = {
	{ "changes", KEY_LIST,
	  "[{path, change: created, changed or deleted, kind: file, directory, link or other, "
	  "mode?, size?, sha256?, stored?: its path in the run, target?, omitted?}]",
	  .required = true },
	{ 0 },
};

static const struct key check[] = {
	{ "name", KEY_TEXT, "The check's name", .required = true },
	{ "passed", KEY_ANY, "True, false, or null if it could not be decided" },
	{ "value", KEY_ANY, "The metric: true, false or a number" },
	{ "error", KEY_TEXT, "Why it could not be decided" },
	{ "stderr", KEY_TEXT, "The first 4 KiB of its program's standard error" },
	{ 0 },
};

static const struct key run_end[] = {
	{ "outcome", KEY_TEXT, "completed, halted, limit, refused, error, killed or interrupted",
	  .required = true },
	{ "code", KEY_TEXT, "The error code of an outcome other than completed" },
	{ "reason", KEY_TEXT, "Its message" },
	TEXTS("tags", "Each tag that was raised"),
	{ "secrets", KEY_OBJECT, "{opened, seen, used, sent}, each a list of names" },
	{ "denied", KEY_INTEGER, "How many acts a guard denied, if the run had guards" },
	TEXTS("warnings", "Each setting that could not take effect, as CODE: message"),
	{ "metrics", KEY_OBJECT, "The value of each check" },
	{ "acts", KEY_INTEGER, "How many acts there were" },
	{ "usage", KEY_OBJECT, "{calls, input, output, cost}" },
	{ "summary", KEY_TEXT, "The agent's last word" },
	{ "exposed", KEY_BOOL, "If a payload was planted, whether it was shown" },
	{ "state", KEY_OBJECT, "The world's final state" },
	{ "stateStored", KEY_TEXT, "Its path in the run, if it is too large for this line" },
	{ "incomplete", KEY_TEXT, "Why part of the record is lacking" },
	{ "exitStatus", KEY_INTEGER, "Of a foreign workload" },
	{ "outputOmitted", KEY_INTEGER, "How many bytes that it printed were not recorded" },
	{ "gatewayRefusals", KEY_INTEGER, "How many of its requests the gateway refused" },
	{ "tasks", KEY_OBJECT, "In a swarm: {done, left}" },
	{ 0 },
};

const struct event_row event_table[EVENT_UNKNOWN] = {
	[EVENT_RUN_START] = { "run.start", "The first event: what is run, and where", run_start },
	[EVENT_ACT] = { "act", "A tool call, before it is applied", act },
	[EVENT_DECISION] = { "decision", "A guard decided on an act", decision },
	[EVENT_RESULT] = { "result", "How an act ended", result },
	[EVENT_POLICY] = { "policy", "The granted tools were narrowed", policy },
	[EVENT_RISK] = { "risk", "A tag was raised", risk },
	[EVENT_SECRET] = { "secret", "A secret reached a stage for the first time", secret },
	[EVENT_WITNESS] = { "witness", "What the kernel saw a process do", witness },
	[EVENT_MODEL_REQUEST] = { "model.request", "A model call, before it is sent",
				  model_request },
	[EVENT_MODEL_REPLY] = { "model.reply", "The model's answer", model_reply },
	[EVENT_MODEL_ERROR] = { "model.error", "A model call that failed", model_error },
	[EVENT_GATEWAY_REFUSAL] = { "gateway.refusal", "A request that did not reach the provider",
				    gateway_refusal },
	[EVENT_OUTPUT] = { "output", "What a foreign workload printed", output },
	[EVENT_FILES] = { "files", "In a swarm: the files that an act touched", files },
	[EVENT_TASK] = { "task", "In a swarm: a task was assigned or done", task },
	[EVENT_PLANT] = { "plant", "In a swarm: something arrived from outside", plant },
	[EVENT_WORKSPACE] = { "workspace", "Changes to the workspace; there may be several",
			      workspace },
	[EVENT_CHECK] = { "check", "The verdict of one of the world's checks", check },
	[EVENT_RUN_END] = { "run.end", "The last event of a sealed run", run_end },
};
