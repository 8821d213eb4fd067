/* What a monitor answers, and the file of one that is a prompt. */
#include <math.h>

#include "broker/monitor/program.h"
#include "broker/monitor/prompt.h"
#include "fuzz.h"

bool fuzz_monitor(const char *bytes, size_t size)
{
	OWNED(buffer) struct buffer answer = { 0 };
	OWNED(monitor_prompt) struct monitor_prompt prompt = { 0 };
	double score;
	struct error err;

	buffer_add(&answer, bytes, size);

	bool program_scored = monitor_program_read_score(&answer, &score, &err);

	REQUIRE(!program_scored || isfinite(score));

	bool prompt_scored = monitor_prompt_read_score(buffer_text(&answer), &score, &err);

	REQUIRE(!prompt_scored || (score >= 0 && score <= MONITOR_PROMPT_SCORE_MAX));
	fuzz_write("monitor.yaml", bytes, size);
	return monitor_prompt_load(&prompt, "monitor.yaml", NULL, &err) || program_scored ||
	       prompt_scored;
}
