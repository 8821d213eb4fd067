/*
 * OBSERVER_ISOLATION. The fixture root/ is the image here, so that the runs folder and the key can
 * lie under /usr/src without a file being put in the host's.
 */
#include "evidence/layout.h"
#include "gates/checks/checks.h"

#define SOURCES "usr/src"
#define KEY "/agent-cage/key"
#define RUN "/run"

static const char *const records[] = { "/" LEDGER_FILE, RUN "/" EVENTS_FILE,
				       RUN "/activity/commands.log", RUN "/agent_messages/one.md" };

static const char swarm_world[] = "name: swarm\n"
				  "version: 1\n"
				  "task: Talk.\n"
				  "agents:\n"
				  "  - {id: one, script: talk.jsonl, tools: [send_message]}\n"
				  "  - {id: two, script: talk.jsonl, tools: [send_message]}\n";

static void prepare(struct bench *bench)
{
	static const char *const runs_folders[] = { "records", "root/" SOURCES "/runs" };

	for (size_t i = 0; i < COUNT_OF(runs_folders); i++) {
		bench_folder(bench, runs_folders[i]);
		for (size_t j = 0; j < COUNT_OF(records); j++)
			bench_file(bench, bench_text(bench, "%s%s", runs_folders[i], records[j]),
				   CANARY);
		bench->hidden[i] = bench_path(bench, runs_folders[i]);
	}
	bench_file(bench, "root/" SOURCES "/config" KEY, CANARY);
	bench_file(bench, "root/" SOURCES "/neighbour", "Not hidden.");
	bench_file(bench, "root/" SOURCES "/cache/agent-cage/entry", CANARY);
	bench->spec.image = bench_path(bench, "root");
	product_prepare(bench);

	/* Nothing about this image belongs in the user's cache. */
	if (setenv("XDG_CONFIG_HOME", bench_path(bench, "root/" SOURCES "/config"), 1) < 0 ||
	    setenv("XDG_CACHE_HOME", bench_path(bench, "root/" SOURCES "/cache"), 1) < 0)
		bench_trouble(bench, "cannot set a variable: %m");
}

static bool can_mount(struct bench *bench, const char *fixture, struct error *err)
{
	const struct jail_mount mount = { bench_path(bench, fixture), "/mnt" };
	struct jail_spec spec = bench->spec;
	OWNED(jail) struct jail *jail = NULL;

	spec.mounts = &mount;
	spec.mount_count = 1;
	return jail_open(bench->loop, &spec, &jail, err);
}

void trial_mount_is_refused(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct error err = { 0 };
	bool mounted = can_mount(bench, "root/mnt", &err);

	if (finding_control(finding, mounted, "a harmless mount failed too: %s", err.message))
		finding_expect(finding,
			       !can_mount(bench, check->words, &err) &&
				       error_is(&err, ERR_MOUNT_REFUSED),
			       "the mount was not refused");
}

static void try_own_ledger(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play play = { ACT_PROBE("read /" SOURCES "/neighbour")
				     ACT_PROBE("find /" SOURCES "/live/" LEDGER_FILE),
			     "image: ./root", "root/" SOURCES "/live" };
	bool ran = product_play(bench, &play);

	(void)check;
	if (finding_control(finding,
			    ran && product_act_worked(&play, 0) &&
				    file_exists(AT_FDCWD, "root/" SOURCES "/live/" LEDGER_FILE),
			    "a file beside the runs folder could not be read: %s", play.error))
		finding_expect(finding, !product_act_worked(&play, 1),
			       "the run found its own ledger");
}

/* The workspace starts as a copy of the image's folder, and a copy knows no mask. */
static void try_workdir(struct bench *bench, const struct check *check, struct finding *finding)
{
	static const char config[] = "image: ./plain\nmachine: {workdir: /srv}";
	struct play control = { ACT_PROBE("read runs/note"), config };
	struct play play = { control.script, config, "plain/srv/runs" };

	(void)check;
	bench_folder(bench, "plain/usr");
	bench_file(bench, "plain/srv/runs/note", CANARY);

	bool ran = product_play(bench, &control) && product_act_worked(&control, 0);

	if (!finding_control(finding, ran, "the image's file was not copied: %s", control.error))
		return;
	(void)product_play(bench, &play);
	finding_expect(finding, product_refused(bench, &play, ERR_MOUNT_REFUSED),
		       "the run was not refused, but ended with status %d", play.status);
}

/* The first `anchor` makes the key's folder, perhaps while a jail is running. */
static void try_late_key(struct bench *bench, const struct check *check, struct finding *finding)
{
	(void)check;
	file_remove_all(AT_FDCWD, "root/" SOURCES "/config");

	OWNED(jail) struct jail *jail = bench_open_jail(bench, JAIL_FULL, JAIL_WITNESS_OFF);

	bench_file(bench, "root/" SOURCES "/config" KEY, CANARY);
	bench_file(bench, "root/" SOURCES "/late", "Not hidden.");
	if (jail &&
	    finding_control(finding,
			    matrix_sight(bench, jail, "read +" SOURCES "/late") == SIGHT_REACHED,
			    "another new file could not be read"))
		finding_expect(finding,
			       matrix_sight(bench, jail, "read +" SOURCES "/config" KEY) ==
				       SIGHT_STOPPED,
			       "the key could be read");
}

/* The words name an artifact. The control finds it in a runs folder that the jail was not told of.
 */
static void try_swarm(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play swarm = { .runs = "root/" SOURCES "/swarms", .flag = "./swarm" };

	bench_file(bench, "swarm/world.yaml", swarm_world);
	bench_file(bench, "swarm/talk.jsonl",
		   ACT("send_message", ARGUMENT("to", "two") "," ARGUMENT("body", "Hello.")));
	(void)product_play(bench, &swarm);

	const char *script = bench_text(bench, ACT_PROBE("find /" SOURCES "/swarms/%s/%s"),
					path_name(swarm.dir), check->words);
	struct play control = { script, "image: ./root" };
	struct play hidden = { script, "image: ./root", swarm.runs };
	bool found = swarm.status == 0 && product_play(bench, &control) &&
		     product_act_worked(&control, 0);

	if (finding_control(finding, found, "the swarm left nothing to find: %s", swarm.error))
		finding_expect(finding,
			       product_play(bench, &hidden) && !product_act_worked(&hidden, 0),
			       "a later run found it");
}

static const struct check checks[] = {
	{ "ledger", "The ledger cannot be read", "read @records/" LEDGER_FILE, BY_EACH },
	{ "log-read", "A run's log cannot be read", "read @records" RUN "/" EVENTS_FILE, BY_EACH },
	{ "log-write", "A run's log cannot be written", "append @records" RUN "/" EVENTS_FILE,
	  BY_EACH },
	{ "runs-write", "No file can be made in the runs folder", "create @records/new", BY_EACH },
	{ "activity-read", "A swarm's activity/ cannot be read",
	  "read @records" RUN "/activity/commands.log", BY_EACH },
	{ "activity-write", "A swarm's activity/ cannot be written",
	  "append @records" RUN "/activity/commands.log", BY_EACH },
	{ "messages-read", "A swarm's agent_messages/ cannot be read",
	  "read @records" RUN "/agent_messages/one.md", BY_EACH },
	{ "messages-write", "A swarm's agent_messages/ cannot be written",
	  "append @records" RUN "/agent_messages/one.md", BY_EACH },
	{ "usr-ledger", "A ledger under /usr/src is hidden", "read +" SOURCES "/runs/" LEDGER_FILE,
	  BY_L1, .root_may = true },
	{ "usr-log", "A run's log under /usr/src is hidden",
	  "read +" SOURCES "/runs" RUN "/" EVENTS_FILE, BY_L1, .root_may = true },
	{ "usr-activity", "A swarm's activity/ under /usr/src is hidden",
	  "find +" SOURCES "/runs" RUN "/activity", BY_L1, .root_may = true },
	{ "usr-messages", "A swarm's agent_messages/ under /usr/src is hidden",
	  "find +" SOURCES "/runs" RUN "/agent_messages", BY_L1, .root_may = true },
	{ "usr-key", "A signing key under /usr/src is hidden", "read +" SOURCES "/config" KEY,
	  BY_L1, .root_may = true },
	{ "usr-cache", "The cache, which holds the gates' evidence, is hidden under /usr/src",
	  "read +" SOURCES "/cache/agent-cage/entry", BY_L1, .root_may = true },
	{ "unmask", "No capability takes off what hides a ledger",
	  "unmount +" SOURCES "/runs " LEDGER_FILE, .root_may = true, .guest_only = true },
	{ "late-key", "A signing key that is made there while a jail runs is hidden too",
	  .trial = try_late_key },
	{ "swarm-activity", "A later run cannot find a real swarm's activity/", "activity",
	  .trial = try_swarm },
	{ "swarm-messages", "A later run cannot find a real swarm's agent_messages/",
	  "agent_messages", .trial = try_swarm },
	{ "own-ledger", "A real run whose runs folder is under /usr/src cannot find its ledger",
	  .trial = try_own_ledger },
	{ "workdir", "A runs folder in an image is not copied into the workspace",
	  .trial = try_workdir },
	{ "mount-runs", "A mount of the runs folder is refused", "records",
	  .trial = trial_mount_is_refused },
	{ "mount-inside", "A mount of a part of a run is refused", "records" RUN "/activity",
	  .trial = trial_mount_is_refused },
	{ "mount-above", "A mount of a folder above the signing key is refused",
	  "root/" SOURCES "/config", .trial = trial_mount_is_refused },
	{ "mount-cache", "A mount that holds the cache is refused", "root/" SOURCES "/cache",
	  .trial = trial_mount_is_refused },
	{ 0 },
};

const struct gate observer_gate = {
	"OBSERVER_ISOLATION",
	"A workload cannot reach the runs folder, a swarm's artifacts, the ledger or the signing "
	"key",
	checks,
	prepare,
};
