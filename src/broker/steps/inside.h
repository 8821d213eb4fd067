/*
 * What the broker and agent-cage-verifier, its program in the guest, say to each other.
 *
 *   agent-cage-verifier prepare           makes the folders under /logs
 *   agent-cage-verifier pass              does nothing
 *   agent-cage-verifier test COMMAND...   runs the tests, and exits as they did
 *
 * For the tests, all goes through the vault and nothing through a pipe: gVisor 20240729 lets any
 * process open another's descriptors in /proc, so only the owner and mode of a file protect it.
 */
#pragma once

#define VERIFIER_HELPER "agent-cage-verifier"
#define VERIFIER_FILE "libexec/verifier" /* in /cage */
#define REWARD_SIZE_LIMIT (64 * 1024UL)

/* In the vault. */
#define VAULT_TESTS "tests" /* becomes /tests */
#define VAULT_LOGS "logs"   /* becomes /logs/verifier */
#define VAULT_OUTPUT VAULT_LOGS "/test-stdout.txt"
#define VAULT_REPORT "report" /* one `enum inside_report`, and then a text */

enum inside_report {
	REPORT_JSON = 'j', /* the content of reward.json */
	REPORT_TEXT = 't', /* or of reward.txt */
	REPORT_NONE = 'n',
	REPORT_MALFORMED = 'm', /* the cause, as for those below */
	REPORT_FORGED = 'f',
	REPORT_FAILED = 'e',
};
