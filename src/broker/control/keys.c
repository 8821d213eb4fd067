#include "broker/control/keys.h"

#include "broker/monitor/steps.h"
#include "model/keys.h"

#define DRAWS_MAX 100
#define THRESHOLD_MAX 1000000000000000

const char *const protocol_names[] = { "monitor", "defer", "edit", "resample", NULL };

static const struct key part_item = { .type = KEY_TEXT, .choices = steps_part_names };

const struct key control_keys[] = {
	{ "protocol", KEY_TEXT, "What follows a score above the threshold (default: monitor)",
	  .choices = protocol_names },
	{ "monitor", KEY_TEXT, "A program, or a .yaml or .json file with a prompt and a model" },
	{ "threshold", KEY_NUMBER, "Default: 0 for edit; else 0.5, or 50 for a prompt",
	  .min = -THRESHOLD_MAX, .max = THRESHOLD_MAX },
	{ "sees", KEY_LIST, "The parts of the transcript that the monitor gets (default: all)",
	  .item = &part_item },
	{ "image", KEY_TEXT, "The image that a program runs in (default: the host's /usr)" },
	{ "timeout", KEY_DURATION, "A program's time for one score (default 1m)" },
	{ "trusted", KEY_OBJECT, "The model that takes a rejected step",
	  .members = model_own_keys },
	{ "resamples", KEY_INTEGER, "For resample: further replies to draw (default 2)", .min = 1,
	  .max = DRAWS_MAX },
	{ "extraResamples", KEY_INTEGER, "Likewise, but only for the record (default 0)",
	  .max = DRAWS_MAX },
	{ 0 },
};
