/* A question and an answer, as someone who can write to the runs folder may have left them. */
#include "dashboard/approvals.h"
#include "base/file.h"
#include "base/text.h"
#include "broker/guard/approval_desk.h"
#include "cli/question.h"
#include "evidence/log/lock.h"
#include "fuzz.h"

#define DESK "runs/.pending-" FUZZ_RUN

/* The parts are the question and the answer. */
bool fuzz_approval(const char *bytes, size_t size)
{
	struct fuzz_part answer = { bytes, size }, part = fuzz_next_part(&answer);
	OWNED(buffer) struct buffer text = { 0 }, safe = { 0 };
	OWNED(approval) struct approval taken = { 0 };
	OWNED(json) json_t *question = NULL;
	struct error err;

	fuzz_write(FUZZ_RUN_DIR "/" EVENTS_FILE, "", 0);
	fuzz_write(DESK "/1.question", part.bytes, part.size);

	OWNED(fd) int log = open(FUZZ_RUN_DIR "/" EVENTS_FILE, O_WRONLY | O_CLOEXEC);
	OWNED(run_ref) struct run_ref run = runs_ref_at(FUZZ_RUN_DIR);

	REQUIRE(log >= 0 && lock_take(log, LOCK_TO_WRITE));
	json_decref(approvals_describe(&run));
	if (!approval_find(&run, 1, &question, &err))
		return false;
	question_add_text(&text, question, -1);
	text_add_printable(&safe, text.data, text.length, TEXT_KEEP_LINES);
	REQUIRE(safe.length == text.length);

	fuzz_write(DESK "/1.answer", answer.bytes, answer.size);
	REQUIRE(!approval_answer(&run, question, APPROVAL_ALLOW, NULL, APPROVAL_BY_COMMAND, &err));
	if (approval_read(DESK, question, &taken))
		REQUIRE(taken.by && (taken.reason || taken.decision == APPROVAL_ALLOW));
	return true;
}
