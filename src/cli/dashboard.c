/* agent-cage dashboard */
#include "base/paths.h"
#include "cli/command.h"

enum { DEFAULT_PORT = 8642 };

/* The server is an executable of its own, so that no other command loads an HTTP library. */
static int run(const struct arguments *arguments, struct error *err)
{
	const char *evidence = arguments_get(arguments, "evidence");
	OWNED(str) char *helper = NULL;
	int64_t port = DEFAULT_PORT;

	if (!arguments_integer(arguments, "port", 0, UINT16_MAX, &port, err) ||
	    !paths_helper("agent-cage-dashboard", &helper, err))
		return err->status;

	OWNED(str) char *self = paths_self();
	OWNED(str) char *port_text = string_format("%d", (int)port);
	const char *fixed[] = {
		helper,
		"serve",
		self,
		arguments_runs(arguments),
		evidence ? evidence : "evidence",
		port_text,
	};
	OWNED(memory)
	const char **argv = memory_new(COUNT_OF(fixed) + arguments->word_count + 1, sizeof(*argv));

	for (size_t i = 0; i < COUNT_OF(fixed) + arguments->word_count; i++)
		argv[i] = i < COUNT_OF(fixed) ? fixed[i] : arguments->words[i - COUNT_OF(fixed)];
	(void)execv(helper, (char *const *)argv);
	error_fill(err, ERR_HELPER_FAILED, "cannot start %s: %m", helper);
	return err->status;
}

static const struct flag flags[] = {
	{ "port", "N", "The port on 127.0.0.1 (default 8642; 0 picks a free one)" },
	{ "evidence", "DIR", "Where gate results and anchors are (default ./evidence)" },
	FLAG_RUNS,
	{ 0 },
};

const struct command dashboard_command = {
	.name = "dashboard",
	.usage = "[WORLD|SCRIPT|CONFIG...]",
	.summary = "Watch runs in a browser, stop them, and read the evidence",
	.details =
		"It prints the address to open, which holds a token, and serves until it is\n"
		"interrupted. The page can start only what is named here: a world, with its own\n"
		"scripts and each SCRIPT (a .jsonl file), or a run config. It never starts a\n"
		"paid provider.",
	.flags = flags,
	.max_words = 256,
	.run = run,
};
