/* A stranger's run, as a monitor, a report and each export read it. */
#include <string.h>

#include "broker/monitor/follower.h"
#include "broker/monitor/steps.h"
#include "fuzz.h"
#include "study/report/render.h"
#include "study/report/report.h"
#include "study/traces/atif.h"
#include "study/traces/inspect.h"

static bool read_as_monitor(void)
{
	OWNED(run_messages) struct run_messages messages = { 0 };
	struct error err;

	if (!run_messages_read(&messages, FUZZ_RUN_DIR, &err))
		return false;

	OWNED(json) json_t *transcript = steps_transcript(&messages, &(struct steps_view){ 0 });

	fuzz_require_recordable(transcript);
	return true;
}

static bool read_as_report(void)
{
	const struct report_query query = { .wants_gaps = true, .safety = SAFETY_IF_POSSIBLE };
	OWNED(sample) struct sample sample = { 0 };
	OWNED(json) json_t *report = NULL;
	OWNED(buffer) struct buffer text = { 0 };
	struct error err;

	if (!sample_load(&sample, "runs", &err) || !report_build(&sample, 1, &query, &report, &err))
		return false;
	render_table(&text, report);
	render_csv(&text, report);
	render_markdown(&text, report);
	render_junit(&text, report);
	REQUIRE(!memchr(text.data, '\033', text.length));
	return true;
}

bool fuzz_export(const char *bytes, size_t size)
{
	struct error err;

	fuzz_write_run(bytes, size);

	bool is_monitored = read_as_monitor(), is_reported = read_as_report();
	bool is_in_atif = atif_export("runs", "atif", &(size_t){ 0 }, &err);

	return inspect_export("runs", "inspect", &(struct inspect_counts){ 0 }, &err) &&
	       is_in_atif && is_monitored && is_reported;
}
