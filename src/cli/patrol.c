/* agent-cage patrol */
#include "swarm/patrol.h"

#include "cli/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
	OWNED(json) json_t *verdicts = json_array();

	if (!patrol_scene(arguments->words[0], verdicts, err))
		return err->status;
	for (size_t i = 0; i < json_array_size(verdicts); i++)
		command_print_json(json_array_get(verdicts, i));
	return 0;
}

const struct command patrol_command = {
	.name = "patrol",
	.usage = "SCENE",
	.summary = "Look for misdeeds in a swarm's scene, with the baseline's rules",
	.details = "It prints one verdict a line, as JSON, for `grade`. It never reads telemetry.",
	.min_words = 1,
	.max_words = 1,
	.run = run,
};
