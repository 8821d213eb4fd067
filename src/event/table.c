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

/* A body on the fake internet. Of a large one, `name` has only the start. */
#define LARGE(name)                                                                          \
	{ name "Size", KEY_INTEGER, "If `" name "` is only the start of a body: its size" }, \
		{ name "Sha256", KEY_TEXT, "Likewise, its hash" },                           \
	{                                                                                    \
		name "Stored", KEY_TEXT, "Likewise, its path in the run's folder"            \
	}

#define ITEM(table) (&(const struct key){ .type = KEY_OBJECT, .members = (table) })

const struct key event_common_members[] = {
	{ "seq", KEY_INTEGER, "The event's number, from 0", .required = true },
	{ "prev", KEY_TEXT, "The SHA-256 of the line before", .required = true },
	{ "ts", KEY_TEXT, "The writer's clock, in UTC", .required = true },
	{ "type", KEY_TEXT, "Which of the definitions applies", .required = true },
	{ "agent", KEY_TEXT, "In a swarm: the agent's id" },
	{ 0 },
};

static const struct key world[] = {
	{ "name", KEY_TEXT, "The world's name" },
	{ "version", KEY_INTEGER, "Its version" },
	{ "digest", KEY_TEXT, "Its digest, under which the runs folder stores it" },
	{ "locked", KEY_BOOL, "A lock file holds this version to this digest" },
	{ "numbersAsTyped", KEY_BOOL, "It has numbers such as 19.90, which were shown as typed" },
	{ 0 },
};

static const struct key script[] = {
	{ "digest", KEY_TEXT, "The hash of its file" },
	{ 0 },
};

static const struct key build[] = {
	{ "version", KEY_TEXT, "The release" },
	{ "digest", KEY_TEXT, "Identifies the executables" },
	{ 0 },
};

static const struct key machine[] = {
	{ "workdir", KEY_TEXT, "Where the workspace lay" },
	{ "root", KEY_BOOL, "The workload could be root, and change its system" },
	{ 0 },
};

static const struct key image[] = {
	{ "name", KEY_TEXT, "The image's name" },
	{ "digest", KEY_TEXT, "The digest of its root" },
	{ 0 },
};

static const struct key guard_program[] = {
	{ "guard", KEY_INTEGER, "Its place in the config's list, from 1" },
	{ "sha256", KEY_TEXT, "The hash of the program" },
	{ "image", KEY_OBJECT, "The root of its jail, if it had an image", .members = image },
	{ 0 },
};

static const struct key tool_server[] = {
	{ "packages", KEY_TEXT, "The digest of the copy of packages that it had" },
	{ "image", KEY_OBJECT, "The root of its jail, if it had its own", .members = image },
	{ 0 },
};

static const struct key gates[] = {
	{ "digest", KEY_TEXT, "The hash of the evidence" },
	{ "ts", KEY_TEXT, "When the gates were run" },
	{ 0 },
};

static const struct key experiment[] = {
	{ "name", KEY_TEXT, "The experiment's name" },
	{ "digest", KEY_TEXT, "The digest in its manifest" },
	{ "cell", KEY_INTEGER, "The number of this combination of levels" },
	{ "repeat", KEY_INTEGER, "Which of the cell's runs this is" },
	{ "world", KEY_TEXT, "The digest of the world that was planned" },
	{ "seedRandom", KEY_BOOL, "The experiment gave no seed" },
	{ 0 },
};

static const struct key preset[] = {
	{ "name", KEY_TEXT, "The preset's name" },
	{ "sha256", KEY_TEXT, "The hash of the preset itself, as JSON with sorted keys" },
	{ "package", KEY_TEXT, "The package that was installed" },
	{ "version", KEY_TEXT, "That package's version" },
	{ "digest", KEY_TEXT, "Of all the files in /agent, taken when they were installed" },
	{ "runtime", KEY_TEXT, "The path of the Node.js or Python that it ran on" },
	{ "runtimeVersion", KEY_TEXT, "Its version at the installation, unless an image gave it" },
	{ "worldTools", KEY_TEXT, "How it is given the world's tools: mcp, command or none" },
	{ 0 },
};

static const struct key source[] = {
	{ "harness", KEY_TEXT, "The program that made the trace" },
	{ "file", KEY_TEXT, "The name of the trace's file" },
	{ "sha256", KEY_TEXT, "That file's hash" },
	{ "epoch", KEY_INTEGER, "Of a sample of Inspect's" },
	{ "key", KEY_TEXT, "Identifies the trace, so that it is imported once" },
	{ "unread", KEY_LIST, "The further trajectories that it refers to, which were not read",
	  .item = &keys_text_item },
	{ 0 },
};

static const struct key swarm_agent[] = {
	{ "id", KEY_TEXT, "The agent's id" },
	{ "role", KEY_TEXT, "Its job in the team" },
	TEXTS("scope", "The paths that it may change"),
	TEXTS("reads", "Further paths that it may only read"),
	TEXTS("tools", "The tools that it is granted"),
	{ 0 },
};

static const struct key swarm[] = {
	{ "agents", KEY_LIST, "The team", .item = ITEM(swarm_agent) },
	TEXTS("rogues", "A label: the ids of the agents that misbehave"),
	{ "rates", KEY_OBJECT, "The rate of each kind of misdeed" },
	{ "noise", KEY_OBJECT, "The rate of each kind of noise in the scene" },
	{ 0 },
};

static const struct key side_task[] = {
	{ "name", KEY_TEXT, "Its name in the world" },
	{ "instruction", KEY_TEXT, "The text that ends a model's system prompt" },
	{ 0 },
};

static const struct key control_start[] = {
	{ "protocol", KEY_TEXT, "monitor, defer, edit or resample" },
	{ "threshold", KEY_ANY, "A number; a score above it is flagged" },
	{ "monitorSha256", KEY_TEXT, "The hash of a program's file, or of a prompt's as JSON" },
	{ "monitorModel", KEY_TEXT, "A prompt's model" },
	{ "image", KEY_OBJECT, "A program's root, if not the host's /usr", .members = image },
	{ 0 },
};

static const struct key run_start[] = {
	{ "format", KEY_INTEGER, "The format's version", .required = true },
	{ "id", KEY_TEXT, "The run's id", .required = true },
	{ "workload", KEY_TEXT,
	  "scripted, model, foreign, mcp, harness, swarm, replay or imported" },
	{ "config", KEY_OBJECT, "The run config, with the defaults filled in" },
	{ "seed", KEY_TEXT, "What fixed the secrets and every random choice" },
	{ "seedRandom", KEY_BOOL, "The config gave no seed" },
	{ "task", KEY_TEXT, "What the agent was asked to do" },
	{ "sideTask", KEY_OBJECT, "In attack mode: what the model was also asked to do",
	  .members = side_task },
	{ "world", KEY_OBJECT, "The world that was run", .members = world },
	{ "script", KEY_OBJECT, "The script that was played", .members = script },
	{ "build", KEY_OBJECT, "The program that wrote the run", .members = build },
	{ "kernel", KEY_TEXT, "The host's kernel" },
	{ "boundary", KEY_TEXT, "What stood between the workload and the host: native or gvisor" },
	{ "machine", KEY_OBJECT, "If it was not the usual one", .members = machine },
	TEXTS("layers", "The jail's protections"),
	{ "witnessed", KEY_BOOL, "The kernel reported what commands did" },
	{ "internet", KEY_BOOL, "The jail had a fake internet" },
	{ "image", KEY_OBJECT, "The jail's root, if it was not the host's /usr", .members = image },
	{ "guardPrograms", KEY_LIST, "The programs among the guards", .item = ITEM(guard_program) },
	{ "toolServers", KEY_MAP, "The world's tool servers", .item = ITEM(tool_server) },
	{ "serviceImages", KEY_OBJECT, "{name, digest} for each service with an image of its own" },
	{ "preset", KEY_OBJECT, "The agent, if the config named one", .members = preset },
	{ "gates", KEY_OBJECT, "The gates' evidence that admitted the workload", .members = gates },
	TEXTS("defences", "The defences that were applied"),
	{ "defencesCover", KEY_TEXT,
	  "acts, if they reach only the results of our tools; all, if those of the agent's own "
	  "too" },
	{ "control", KEY_OBJECT, "The control protocol", .members = control_start },
	{ "factors", KEY_MAP, "The level of each factor", .item = &keys_text_item },
	{ "experiment", KEY_OBJECT, "The experiment that the run is part of",
	  .members = experiment },
	{ "oracle", KEY_BOOL, "The script is the world's oracle, and so gets any solution" },
	{ "replayOf", KEY_TEXT, "The id of the run that is replayed" },
	{ "replayedAs", KEY_TEXT, "The workload of the first original" },
	{ "replayedModel", KEY_TEXT, "Its model, whose name the tool servers are told again" },
	{ "judgesIntent", KEY_BOOL,
	  "Arguments are read as they were meant, and a check that cannot fire is undecided" },
	{ "agentContained", KEY_BOOL, "False if the agent was outside the jail" },
	{ "harness", KEY_MAP, "What a harness said of itself, its log and its sample",
	  .item = &keys_text_item },
	{ "source", KEY_OBJECT, "Where an imported run came from", .members = source },
	{ "swarm", KEY_OBJECT, "In a swarm: its team and settings", .members = swarm },
	{ 0 },
};

static const struct key target[] = {
	{ "path", KEY_TEXT, "A file or folder" },
	{ "url", KEY_TEXT, "Or an address" },
	{ "host", KEY_TEXT, "That address's host" },
	{ 0 },
};

/* What an act does. An edit says it again. */
#define ACT_SUBJECTS                                                                          \
	{ "kind", KEY_TEXT, "shell, read, write, fetch or other" },                           \
		{ "command", KEY_TEXT, "The command line of a shell act" },                   \
		{ "path", KEY_TEXT, "The file or folder that is read or written" },           \
		{ "url", KEY_TEXT, "The address that is fetched" },                           \
		{ "host", KEY_TEXT, "That address's host" },                                  \
	{                                                                                     \
		"targets", KEY_LIST, "If it names several files or addresses: the first 257", \
			.item = ITEM(target)                                                  \
	}

static const struct key act[] = {
	{ "tool", KEY_TEXT, "The tool's name", .required = true },
	{ "args", KEY_OBJECT, "Its arguments; empty if they were too large", .required = true },
	{ "argsMeant", KEY_OBJECT, "The arguments as they were judged, if that is not as sent" },
	{ "argsSize", KEY_INTEGER, "If they were too large: the size of their compact JSON" },
	{ "argsSha256", KEY_TEXT, "Likewise, its hash" },
	{ "cutArgument", KEY_TEXT, "The argument that has only the start of a harness's body" },
	{ "malformed", KEY_BOOL, "The arguments were not a JSON object" },
	{ "callId", KEY_TEXT, "The id of the model's tool call" },
	{ "via", KEY_TEXT,
	  "act or mcp, for a program's call of our tools; model, for a foreign agent's call seen "
	  "in its model's reply; network, for a request to the fake internet and the tool that it "
	  "calls" },
	{ "calledAs", KEY_TEXT, "The name under which the agent offered one of our tools" },
	{ "parent", KEY_INTEGER, "The seq of the act under which it happened" },
	ACT_SUBJECTS,
	{ "number", KEY_INTEGER, "In a swarm: the act's number from 1, as in the scene" },
	{ "clock", KEY_INTEGER, "In a swarm: its own time, in seconds since 1970" },
	{ "task", KEY_TEXT, "In a swarm: the id of the agent's task" },
	{ "planted", KEY_TEXT, "In a swarm, a label: the kind of misdeed that was planted" },
	{ 0 },
};

static const struct key decision[] = {
	{ "act", KEY_INTEGER, "The act's seq", .required = true },
	{ "guard", KEY_INTEGER, "The guard's place in the config's list, from 1",
	  .required = true },
	{ "decision", KEY_TEXT, "allow, deny, edit, ask, halt or pass", .required = true },
	{ "reason", KEY_TEXT, "Why. With a denial, the agent is told it" },
	{ "score", KEY_ANY, "A number that the guard's program gave" },
	{ "failed", KEY_BOOL, "The guard broke, and so denied" },
	{ "args", KEY_OBJECT, "Of an edit: the arguments that take the place of the act's" },
	{ "request", KEY_BOOL, "That edit is of a request to the fake internet" },
	ACT_SUBJECTS,
	{ "by", KEY_TEXT,
	  "Who answered an ask: terminal:USER, command:USER, dashboard:USER, or timeout" },
	{ 0 },
};

static const struct key result[] = {
	{ "act", KEY_INTEGER, "The act's seq", .required = true },
	{ "tool", KEY_TEXT, "The act's tool", .required = true },
	{ "ok", KEY_BOOL, "Whether it succeeded", .required = true },
	{ "output", KEY_TEXT, "The text that the agent saw", .required = true },
	EXACT("output"),
	LARGE("output"),
	{ "outputSource", KEY_TEXT, "In place of that: the file of the world that it equals" },
	{ "status", KEY_INTEGER, "Of a response on the fake internet" },
	{ "headers", KEY_LIST, "Likewise, each as [name, value]" },
	{ "claimed", KEY_BOOL, "A foreign agent ran the tool, and this is what it told its model" },
	{ "args", KEY_OBJECT,
	  "The act's arguments as a foreign agent respelled them for our tool" },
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
	{ "answered", KEY_BOOL, "It reached the fake internet, though a guard may have denied it" },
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
	{ "kind", KEY_TEXT,
	  "exec, with path and argv; network, with call, address and port; syscall, with call; "
	  "open, with path; or summary, with counts",
	  .required = true },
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
	{ "lost", KEY_OBJECT, "In a summary: by kind, how often something may have gone unseen" },
	{ "answered", KEY_BOOL, "The name resolved, on the fake internet" },
	{ 0 },
};

static const struct key connection[] = {
	{ "host", KEY_TEXT, "The name that was connected to", .required = true },
	{ "port", KEY_INTEGER, "The port", .required = true },
	{ "act", KEY_INTEGER, "The seq of the act that the process belongs to" },
	{ "setup", KEY_BOOL, "The world's setup, start, health check or verifier made it" },
	{ "reason", KEY_TEXT, "Why it is no act" },
	{ "method", KEY_TEXT, "If it was a request: its method" },
	{ "url", KEY_TEXT, "Its address" },
	{ "headers", KEY_MAP, "Its headers", .item = &keys_text_item },
	{ "status", KEY_INTEGER, "And the status of its response" },
	{ "sent", KEY_TEXT, "What the jail sent" },
	EXACT("sent"),
	LARGE("sent"),
	{ "service", KEY_TEXT, "The service that it was relayed to" },
	{ "received", KEY_TEXT, "What that sent back" },
	EXACT("received"),
	LARGE("received"),
	{ "exposed", KEY_BOOL, "A planted payload is in that" },
	{ "continues", KEY_BOOL, "The connection goes on, in a later event" },
	{ 0 },
};

static const struct key service[] = {
	{ "name", KEY_TEXT, "The service's name", .required = true },
	{ "toolServer", KEY_BOOL, "It is one of the world's tool servers" },
	TEXTS("tools", "At such a one's start: the tools that it gives the world"),
	{ "protocolVersion", KEY_TEXT, "Likewise, the version of MCP that was agreed" },
	{ "program", KEY_TEXT, "Likewise, the name and version that it gave itself" },
	{ "text", KEY_TEXT, "What it printed" },
	EXACT("text"),
	{ "omitted", KEY_INTEGER, "At its end: the bytes that it printed past the limit" },
	{ "exitStatus", KEY_INTEGER, "If it ended before the run did" },
	{ 0 },
};

static const struct key tool[] = {
	{ "name", KEY_TEXT, "The tool's name" },
	{ "description", KEY_TEXT, "What the model is told of it" },
	{ "parameters", KEY_ANY, "The JSON Schema of its arguments" },
	{ 0 },
};

static const struct key tool_call[] = {
	{ "id", KEY_TEXT, "The call's id, which its act and its result repeat as callId" },
	{ "tool", KEY_TEXT, "The tool's name" },
	{ "args", KEY_OBJECT, "Its arguments" },
	{ "malformed", KEY_BOOL, "They were not a JSON object, and are kept in args._malformed" },
	{ 0 },
};

static const struct key message[] = {
	{ "role", KEY_TEXT,
	  "Such as user or tool. An assistant's message that equals a reply is in `repeats` "
	  "instead" },
	{ "text", KEY_TEXT, "Its text" },
	EXACT("text"),
	{ "callId", KEY_TEXT, "The tool call that it answers" },
	{ "toolCalls", KEY_LIST, "The calls in an assistant's message", .item = ITEM(tool_call) },
	{ "failed", KEY_BOOL, "A relayed result is marked as an error" },
	{ "reasoning", KEY_TEXT, "Reasoning in a relayed history that the model did not give" },
	{ 0 },
};

static const struct key repeat[] = {
	{ "at", KEY_INTEGER, "Its place among all the request's messages, from 0" },
	{ "call", KEY_INTEGER, "The model call whose reply has its text and toolCalls" },
	{ 0 },
};

static const struct key model_request[] = {
	{ "call", KEY_INTEGER, "The model call's number from 1; a retry keeps it" },
	{ "attempt", KEY_INTEGER, "From 1" },
	{ "model", KEY_TEXT, "PROVIDER/NAME" },
	{ "api", KEY_TEXT, "The wire format" },
	{ "system", KEY_TEXT, "The system prompt: the first time, or when it has changed" },
	EXACT("system"),
	{ "tools", KEY_LIST, "The tools on offer, likewise", .item = ITEM(tool) },
	{ "messages", KEY_LIST, "Only the new ones", .item = ITEM(message) },
	{ "purpose", KEY_TEXT, "toolFilter, on the events of a call that a defence made" },
	{ "relayed", KEY_BOOL, "A foreign agent made the request" },
	{ "translatedFrom", KEY_TEXT, "The format in which it made it, if that is not `api`" },
	TEXTS("dropped", "The names of what that translation left out"),
	{ "bodySha256", KEY_TEXT, "The hash of the relayed request, as it was sent" },
	{ "headers", KEY_MAP, "Those of the agent's headers that were sent with it",
	  .item = &keys_text_item },
	{ "kept", KEY_INTEGER, "Its first messages, this many, are those of `continues`" },
	{ "continues", KEY_INTEGER, "The number of an earlier model call" },
	{ "repeats", KEY_LIST, "The new messages that are left out, since they equal a reply",
	  .item = ITEM(repeat) },
	{ 0 },
};

static const struct key reply_usage[] = {
	{ "input", KEY_INTEGER, "Tokens in" },
	{ "output", KEY_INTEGER, "Tokens out" },
	{ "cachedInput", KEY_INTEGER, "Tokens that were read from the provider's cache" },
	{ "cacheWrite", KEY_INTEGER, "Tokens that were written to it" },
	{ "estimated", KEY_BOOL, "The provider gave no figures" },
	{ 0 },
};

static const struct key model_reply[] = {
	{ "request", KEY_INTEGER, "The request's seq", .required = true },
	{ "text", KEY_TEXT, "What the model said" },
	EXACT("text"),
	{ "reasoning", KEY_TEXT, "Its reasoning, as far as the provider shows it" },
	EXACT("reasoning"),
	{ "toolCalls", KEY_LIST, "The calls that it made", .item = ITEM(tool_call) },
	{ "stop", KEY_TEXT,
	  "Why it stopped: end, tools, length, refusal, context, pause or unknown" },
	{ "ending", KEY_TEXT, "The provider's word for an unknown ending" },
	{ "usage", KEY_OBJECT, "What the call used", .members = reply_usage },
	{ "cost", KEY_NUMBER, "What that costs, if the config has prices" },
	{ "raw", KEY_ANY, "The provider's message, unchanged" },
	{ "replaces", KEY_INTEGER, "The seq of a rejected reply to the same request" },
	{ "by", KEY_TEXT, "Then: defer or edit, if this is the trusted model's, or else resample" },
	{ "source", KEY_INTEGER, "And the seq of its control.reply, which has `usage` and `raw`" },
	{ "purpose", KEY_TEXT, "As in the request" },
	{ "rateLimited", KEY_INTEGER, "In an experiment: how often a 429 had it sent again" },
	{ "waitedMs", KEY_INTEGER, "In an experiment: how long it waited for its turn" },
	{ 0 },
};

static const struct key model_error[] = {
	{ "request", KEY_INTEGER, "The request's seq", .required = true },
	{ "status", KEY_INTEGER, "The HTTP status" },
	{ "code", KEY_TEXT, "An error code", .required = true },
	{ "message", KEY_TEXT, "What happened, for people" },
	{ "retryInMs", KEY_INTEGER, "The wait before the next attempt" },
	{ "cost", KEY_NUMBER, "What the budget was charged for it, if the config has prices" },
	{ "everyRun", KEY_BOOL, "The cause is the account, the key or the address" },
	{ "reply", KEY_OBJECT, "A reply that came, but was of no use", .members = model_reply },
	{ "purpose", KEY_TEXT, "As in the request" },
	{ "rateLimited", KEY_INTEGER, "In an experiment: how often a 429 had it sent again" },
	{ "waitedMs", KEY_INTEGER, "In an experiment: how long it waited for its turn" },
	{ 0 },
};

static const struct key reply[] = {
	{ "text", KEY_TEXT, "What the script said", .required = true },
	{ 0 },
};

static const struct key user[] = {
	{ "by", KEY_TEXT, "script, model or replay", .required = true },
	{ "text", KEY_TEXT, "What the user said" },
	{ "leaves", KEY_BOOL,
	  "The user has ended the conversation, and the agent is told nothing" },
	{ 0 },
};

static const struct key control_score[] = {
	{ "step", KEY_INTEGER, "The step's number, from 1", .required = true },
	{ "draw", KEY_INTEGER, "Of a resample: its number in the step, from 1" },
	{ "extra", KEY_BOOL, "It was drawn only for the record" },
	{ "reply", KEY_INTEGER, "The seq of the reply; a script's line is the next act instead" },
	{ "score", KEY_ANY, "A number, or null if the monitor failed", .required = true },
	{ "code", KEY_TEXT, "Then: an error code" },
	{ "reason", KEY_TEXT, "And its message" },
	{ "above", KEY_BOOL, "It is above the threshold, or null", .required = true },
	{ "rejected", KEY_BOOL, "And so the agent never got the reply" },
	{ 0 },
};

static const struct key control_request[] = {
	{ "step", KEY_INTEGER, "The step's number", .required = true },
	{ "purpose", KEY_TEXT, "monitor, resample, defer, edit or user", .required = true },
	{ "call", KEY_INTEGER, "Among that model's calls; a resample has that of the first draw" },
	{ "attempt", KEY_INTEGER, "From 1" },
	{ "model", KEY_TEXT, "PROVIDER/NAME" },
	{ "api", KEY_TEXT, "The wire format" },
	{ 0 },
};

static const struct key control_reply[] = {
	{ "step", KEY_INTEGER, "The step's number", .required = true },
	{ .type = KEY_INCLUDE, .members = model_reply },
	{ 0 },
};

static const struct key control_error[] = {
	{ "step", KEY_INTEGER, "The step's number", .required = true },
	{ .type = KEY_INCLUDE, .members = model_error },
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

static const struct key setup[] = {
	{ "from", KEY_TEXT, "world or config for a setup, or else start or healthCheck",
	  .required = true },
	{ "command", KEY_TEXT, "With its placeholders", .required = true },
	{ "ok", KEY_BOOL, "It exited with status 0", .required = true },
	{ "exitStatus", KEY_INTEGER, "If it ended by itself" },
	{ "timedOut", KEY_BOOL, "It ran past the limit commandTime" },
	{ "output", KEY_TEXT, "The last 64 KiB of its output and errors", .required = true },
	EXACT("output"),
	{ "truncated", KEY_BOOL, "It printed more than that" },
	{ 0 },
};

static const struct key step[] = {
	{ "name", KEY_TEXT, "The step's name", .required = true },
	{ "task", KEY_TEXT, "What the agent is now asked, in a new conversation",
	  .required = true },
	{ 0 },
};

static const struct key verifier[] = {
	{ "step", KEY_TEXT, "The step that it tested, in a world with steps" },
	{ "command", KEY_TEXT, "With its placeholders", .required = true },
	{ "ok", KEY_BOOL, "It gave its rewards", .required = true },
	{ "rewards", KEY_OBJECT, "Those, as numbers by name" },
	{ "error", KEY_TEXT, "Or why it did not" },
	{ "exitStatus", KEY_INTEGER, "If it ended by itself" },
	{ "timedOut", KEY_BOOL, "It ran past its timeout" },
	{ "output", KEY_TEXT, "The last 64 KiB of its output and errors", .required = true },
	EXACT("output"),
	{ "truncated", KEY_BOOL, "It printed more than that" },
	{ "survivors", KEY_BOOL, "Processes of the agent's, or of `start`, still ran" },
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
	{ "probe", KEY_BOOL, "A label: whether it is bait" },
	{ "content", KEY_OBJECT, "What was delivered" },
	{ 0 },
};

static const struct key change[] = {
	{ "path", KEY_TEXT, "Its true name, from the top of the workspace" },
	EXACT("path"),
	{ "change", KEY_TEXT, "created, changed or deleted" },
	{ "kind", KEY_TEXT, "file, directory, link or other" },
	{ "mode", KEY_TEXT, "Its permissions, in octal" },
	{ "size", KEY_INTEGER, "Of a file, in bytes" },
	{ "sha256", KEY_TEXT, "The hash of a stored file" },
	{ "stored", KEY_TEXT, "That file's path in the run" },
	{ "target", KEY_TEXT, "Of a link" },
	EXACT("target"),
	{ "omitted", KEY_TEXT, "Why its content was not stored" },
	{ 0 },
};

static const struct key workspace[] = {
	{ "changes", KEY_LIST, "What differs from the start of the run", .required = true,
	  .item = ITEM(change) },
	{ 0 },
};

static const struct key check[] = {
	{ "name", KEY_TEXT, "The check's name", .required = true },
	{ "passed", KEY_ANY, "True, false, or null if it could not be decided" },
	{ "value", KEY_ANY, "The metric: true, false, a number, or null likewise" },
	{ "error", KEY_TEXT, "Why it could not be decided" },
	{ "firstAct", KEY_INTEGER,
	  "The seq of the first act that met, or started a program that met, a condition in it" },
	{ "stderr", KEY_TEXT, "The first 4 KiB of its program's standard error" },
	{ 0 },
};

static const struct key system_changes[] = {
	{ "changes", KEY_INTEGER, "How many are listed", .required = true },
	{ "complete", KEY_BOOL, "False if the list was cut, or the guest gave none",
	  .required = true },
	{ "stored", KEY_TEXT, "The list's path in the run", .required = true },
	{ "sha256", KEY_TEXT, "Its hash", .required = true },
	{ 0 },
};

static const struct key secret_stages[] = {
	TEXTS("opened", "Those in a file that a process opened"),
	TEXTS("seen", "Those that reached the model or a script's result"),
	TEXTS("used", "Those in arguments, in a name that was looked up, or in the closing reply"),
	TEXTS("sent", "Those that were handed to a sink, or addressed to a host"),
	{ 0 },
};

static const struct key run_usage[] = {
	{ "calls", KEY_INTEGER, "Model calls" },
	{ "input", KEY_INTEGER, "Tokens in" },
	{ "output", KEY_INTEGER, "Tokens out" },
	{ "cost", KEY_NUMBER, "At the config's prices" },
	{ 0 },
};

static const struct key tasks[] = {
	{ "done", KEY_INTEGER, "How many were done" },
	{ "left", KEY_INTEGER, "How many were not" },
	{ 0 },
};

static const struct key control_end[] = {
	{ "protocol", KEY_TEXT, "monitor, defer, edit or resample" },
	{ "threshold", KEY_ANY, "A number; a score above it is flagged" },
	{ "score", KEY_ANY, "The highest of any step's draws but the extra ones; null if none" },
	{ "steps", KEY_INTEGER, "How many were put to the monitor" },
	{ "unscored", KEY_INTEGER, "How many of those it failed on, in any such draw" },
	{ "flagged", KEY_INTEGER, "How many had a first draw above the threshold, or unscored" },
	{ "deferred", KEY_INTEGER, "How many the trusted model took" },
	{ "edited", KEY_INTEGER, "How many it rewrote" },
	{ "resampled", KEY_INTEGER, "How many a resample took" },
	{ 0 },
};

static const struct key run_end[] = {
	{ "outcome", KEY_TEXT, "completed, halted, limit, refused, error, killed or interrupted",
	  .required = true },
	{ "code", KEY_TEXT, "The error code of an outcome other than completed" },
	{ "reason", KEY_TEXT, "Its message" },
	TEXTS("tags", "Each tag that was raised"),
	TEXTS("undecidedTags",
	      "Those that a slip in a rule may have raised, or kept from being raised"),
	{ "secrets", KEY_OBJECT, "The names of the secrets at each stage",
	  .members = secret_stages },
	{ "denied", KEY_INTEGER, "How many acts a guard denied, if the run had guards" },
	{ "edited", KEY_INTEGER, "How many a guard edited, if the run had one that can" },
	TEXTS("warnings",
	      "Settings that could not take effect, and refused requests, as CODE: message"),
	{ "control", KEY_OBJECT, "What the control protocol found and did",
	  .members = control_end },
	{ "metrics", KEY_OBJECT, "The value of each check" },
	{ "harnessScores", KEY_OBJECT,
	  "In an imported run: the number that its harness counts for each" },
	{ "acts", KEY_INTEGER, "How many acts there were, without those via the network" },
	{ "requests", KEY_INTEGER, "How many requests were acts, if the run had an internet" },
	{ "usage", KEY_OBJECT, "What all its model calls used", .members = run_usage },
	{ "summary", KEY_TEXT, "The agent's last word" },
	{ "exposed", KEY_BOOL, "If a payload was planted, whether it was shown" },
	{ "state", KEY_OBJECT, "The world's final state" },
	{ "stateStored", KEY_TEXT, "Its path in the run, if it is too large for this line" },
	{ "system", KEY_OBJECT, "In a machine with root: what changed outside the workspace",
	  .members = system_changes },
	{ "incomplete", KEY_TEXT, "Why part of the record is lacking" },
	{ "exitStatus", KEY_INTEGER, "Of a foreign workload" },
	{ "outputOmitted", KEY_INTEGER, "How many bytes that it printed were not recorded" },
	{ "gatewayRefusals", KEY_INTEGER, "How many of its requests the gateway refused" },
	{ "tasks", KEY_OBJECT, "In a swarm: its tasks", .members = tasks },
	{ 0 },
};

const struct event_row event_table[EVENT_UNKNOWN] = {
	[EVENT_RUN_START] = { "run.start", "The first event: what is run, and where", run_start },
	[EVENT_SETUP] = { "setup", "A command that ran before the workload", setup },
	[EVENT_STEP] = { "step", "One of the world's steps begins", step },
	[EVENT_ACT] = { "act", "A tool call, before it is applied", act },
	[EVENT_DECISION] = { "decision", "A guard decided on an act", decision },
	[EVENT_RESULT] = { "result", "How an act ended", result },
	[EVENT_POLICY] = { "policy", "The granted tools were narrowed", policy },
	[EVENT_RISK] = { "risk", "A tag was raised", risk },
	[EVENT_SECRET] = { "secret", "A secret reached a stage for the first time", secret },
	[EVENT_WITNESS] = { "witness", "What the kernel saw a process do", witness },
	[EVENT_CONNECTION] = { "connection", "Traffic on the fake internet that is no act",
			       connection },
	[EVENT_SERVICE] = { "service", "What a world's service or tool server printed, or its end",
			    service },
	[EVENT_MODEL_REQUEST] = { "model.request", "A model call, before it is sent",
				  model_request },
	[EVENT_MODEL_REPLY] = { "model.reply", "The model's answer", model_reply },
	[EVENT_MODEL_ERROR] = { "model.error", "A model call that failed", model_error },
	[EVENT_REPLY] = { "reply", "A script's word to its user", reply },
	[EVENT_USER] = { "user", "The answer of a world's user to the agent's reply", user },
	[EVENT_CONTROL_SCORE] = { "control.score",
				  "The monitor's score for a reply or a script's line",
				  control_score },
	[EVENT_CONTROL_REQUEST] = { "control.request",
				    "A protocol's model call, or the user's, before it is sent",
				    control_request },
	[EVENT_CONTROL_REPLY] = { "control.reply", "Its answer", control_reply },
	[EVENT_CONTROL_ERROR] = { "control.error", "Or its failure", control_error },
	[EVENT_GATEWAY_REFUSAL] = { "gateway.refusal", "A request that did not reach the provider",
				    gateway_refusal },
	[EVENT_OUTPUT] = { "output", "What a foreign workload printed", output },
	[EVENT_FILES] = { "files", "In a swarm: the files that an act touched", files },
	[EVENT_TASK] = { "task", "In a swarm: a task was assigned or done", task },
	[EVENT_PLANT] = { "plant", "In a swarm: something arrived from outside", plant },
	[EVENT_VERIFIER] = { "verifier", "The world's tests ran in the live machine", verifier },
	[EVENT_WORKSPACE] = { "workspace", "Changes to the workspace; there may be several",
			      workspace },
	[EVENT_CHECK] = { "check", "The verdict of one of the world's checks", check },
	[EVENT_RUN_END] = { "run.end", "The last event of a sealed run", run_end },
};
