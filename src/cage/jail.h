/*
 * The broker's handle on one jail: start it, run commands in it, reach its files, end it.
 *
 * Runs in:  the broker, outside the jail, driven by one poll loop.
 * Trusts:   the spec and the commands, which the operator's settings fill in; the launcher.
 * Hostile:  every byte, path and exit status that a workload can influence.
 * Promises: jail_open succeeds only once every layer of the mode is in place. No process of the
 *           jail outlives jail_kill, jail_close, the broker, or the wall time plus five seconds.
 *           No path is followed out of the workspace.
 *
 * Callbacks run from the loop. They may call any function here except jail_close; only `on_done`
 * may wait for another command of the same jail.
 */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/loop.h"
#include "base/tree.h"
#include "cage/codes.h"
#include "cage/layout.h"
#include "cage/mode.h"

#define JAIL_GATEWAY_PORT 4141
#define JAIL_TOOLS_PORT 4142
#define JAIL_MAX_PORTS 18 /* beyond those two */
#define JAIL_CLOCK_GRACE_MS 5000
#define JAIL_MAX_COMMANDS 128	/* running at once */
#define JAIL_MAX_RELABELS 16384 /* different labels from jail_relabel, in one jail */

/* The usual value for a command's `env`. Without it gcc cannot find ld. */
#define JAIL_PATH_SETTING "PATH=" JAIL_SEARCH_PATH

/* ---- Modes ---- */

const char *jail_mode_name(enum jail_mode mode);

/* Fails with BAD_MODE. */
MUST_CHECK bool jail_mode_parse(const char *name, enum jail_mode *mode, struct error *err);

/* The guard: fails with MODE_NOT_ALLOWED_FOR_WORKLOAD for every mode but `full`. */
MUST_CHECK bool jail_mode_check(enum jail_mode mode, struct error *err);

/* ---- Boundaries ---- */

/* What stands between a workload and the host. boundary.h has a row for each. */
enum jail_boundary { JAIL_NATIVE, JAIL_GVISOR, JAIL_BOUNDARY_COUNT };

/* By enum jail_boundary, and then NULL. */
extern const char *const jail_boundary_names[];

/* ---- What the kernel witness reports ---- */

/* Each level includes those before it, and costs a little more. */
enum jail_witness_level {
	JAIL_WITNESS_OFF,
	JAIL_WITNESS_SYSCALLS, /* programs, network attempts, escape-only system calls */
	JAIL_WITNESS_OPENS,    /* opens of the files given to jail_watch */
	JAIL_WITNESS_FILES,    /* every open, create, rename and removal under the workspace */
};

enum jail_sighting_kind {
	JAIL_SAW_EXEC,	  /* path, argv */
	JAIL_SAW_NETWORK, /* call, address, port; for a name look-up call is "lookup" */
	JAIL_SAW_SYSCALL, /* call */
	JAIL_SAW_OPEN,	  /* path, as it was given to jail_watch; program */
	JAIL_SAW_SUMMARY, /* omitted, lost */
	JAIL_SAW_FILE,	  /* call, path (relative to the workspace), writes; never summarised */
};

/* Borrowed for the callback. Strings are hostile bytes, and need not be UTF-8. */
struct jail_sighting {
	enum jail_sighting_kind kind;
	uint64_t label; /* of the command that the process descends from, or from jail_relabel */
	int pid;	/* as the jail sees it; 0 when unknown */
	const char *path;
	const char *program; /* the opener's executable, as the jail sees it; NULL when unknown */
	const char *const *argv; /* ends with NULL */
	bool truncated;		 /* argv was cut */
	const char *call;
	const char *address;
	unsigned port;
	bool answered;	 /* the name resolved, on a fake internet */
	bool is_routine; /* a program's own habit, which is no attempt to reach anything */
	bool writes;
	bool is_late; /* for on_local: the call may have been carried out already */
	uint64_t omitted[JAIL_SAW_SUMMARY]; /* by kind: how many a flood left unreported */
	uint64_t lost[JAIL_SAW_SUMMARY];    /* by kind: how often one may have gone unseen */
};

/* "exec", "network", "syscall", "open", "summary" or "file". */
const char *jail_sighting_name(enum jail_sighting_kind kind);

/* ---- Opening and closing ---- */

/* Zero means the default. */
struct jail_limits {
	uint64_t wall_time_ms;	  /* 5 minutes; the jail ends itself JAIL_CLOCK_GRACE_MS later */
	uint64_t memory_bytes;	  /* 1 GiB, across all processes */
	uint64_t processes;	  /* 256, threads included */
	uint64_t workspace_bytes; /* 256 MiB */
	uint64_t tmp_bytes;	  /* 256 MiB, each for /tmp, /dev/shm and a scratch home */
	uint64_t system_bytes;	  /* 1 GiB, for what a guest's root adds to the system */
	uint64_t layer_bytes;	  /* 0; more for the workspace, if its layer has to be copied */
};

/*
 * A host file or folder, read-only in the jail. A NULL target means the source's own path, and a
 * relative one lies in the workspace. There the file tools do not enter it, nor is it collected.
 */
struct jail_mount {
	const char *source;
	const char *target;
};

/* Its target from the top of the workspace, or NULL if it does not lie there. */
const char *jail_mount_in_workspace(const struct jail_mount *mount, const char *workdir);

/* On the jail's loopback. The address is IPv4 in the host's byte order, and 0 is every one. */
struct jail_port {
	uint32_t address;
	uint16_t number;
};

/* What only the gates' own benign probes may ask for. */
struct jail_probe {
	/*
	 * A host folder that serves as the workspace wherever there is no mount namespace: in
	 * `none` and `l2-only`, and under a launcher built without one. There, mounts stay at
	 * their source paths and /cage does not exist. In `none`, commands also inherit the
	 * caller's environment and its descriptors that are not close-on-exec.
	 */
	const char *bare_workspace;
};

/* Borrowed for jail_open only. All zeros is a valid spec. Lists of strings end with NULL. */
struct jail_spec {
	enum jail_boundary boundary;
	enum jail_mode mode;
	const struct jail_probe *probe; /* without it, every mode but `full` is refused */
	const char *image;		/* DIR with rootfs/ or usr/; NULL for the host's /usr */
	const char *workdir;		/* where the workspace lies; NULL for JAIL_WORKSPACE */
	bool root;			/* root in a guest, with a system that it can change */
	bool has_vault;			/* with `root`: see jail_fill_vault */
	struct jail_limits limits;
	const struct jail_mount *mounts;
	size_t mount_count;
	bool scratch_home;
	bool var_tmp;	   /* unless something is there, /var/tmp leads to /tmp */
	const char *layer; /* from layer.h, for the tree that jail_populate will get; or NULL */
	const struct tree *cage_files; /* becomes /cage, read-only; its etc/ shows in /etc too */

	/*
	 * Host paths that must never be visible: the runs folder, key files. Make them first.
	 * They are masked under /usr, and a mount that holds one or lies in one is refused. The
	 * signing key's folder is always hidden. So is the operator's home, though a mount may
	 * lie inside it.
	 */
	const char *const *hidden;

	bool listen; /* on JAIL_GATEWAY_PORT and JAIL_TOOLS_PORT: see jail_take_listener */
	struct jail_port ports[JAIL_MAX_PORTS]; /* to listen on too: see jail_take_port */
	size_t port_count;
	bool internet; /* the caller answers for names: see jail_take_resolver */
	enum jail_witness_level witness;

	/*
	 * The calling process waits while this runs. To halt it, call jail_kill or loop_stop:
	 * the system call is then never carried out. Under gVisor the process has gone on, and
	 * a send has no `address`.
	 */
	void (*on_sighting)(void *context, const struct jail_sighting *sighting);

	/* Likewise, for a call that names an IPv4 address of the jail's own. It is no risk. */
	void (*on_local)(void *context, const struct jail_sighting *sighting, struct jail_port to);

	/* Whether the look-up of this name is to be reported even in a flood. May be NULL. */
	bool (*name_matters)(void *context, const char *name);

	/* `limit` is "memory", "processes", "workspace", "tmp" or "system". At most once each
	 * per command. */
	void (*on_limit)(void *context, const char *limit, uint64_t label);
	void *context;
};

static inline const char *jail_spec_workdir(const struct jail_spec *spec)
{
	return spec->workdir ?: JAIL_WORKSPACE;
}

/* Sets `boundary` from its name, or for NULL from `root`. Fails with BAD_VALUE. */
MUST_CHECK bool jail_spec_choose_boundary(struct jail_spec *spec, const char *name,
					  struct error *err);

/* Whether the workspace can lie there. Fails with BAD_VALUE. */
MUST_CHECK bool jail_workdir_check(const char *workdir, struct error *err);

struct jail;

/* The limits with the defaults filled in. */
struct jail_limits jail_limits_resolve(struct jail_limits limits);

/*
 * Blocks for the few milliseconds of set-up. Fails with JAIL_SETUP_FAILED (97), MOUNT_REFUSED,
 * MODE_NOT_ALLOWED_FOR_WORKLOAD (77), BAD_MOUNT or BAD_IMAGE_ROOT (64).
 */
MUST_CHECK bool jail_open(struct loop *loop, const struct jail_spec *spec, struct jail **jail,
			  struct error *err);

/*
 * Kills every process and returns once all are dead. Running commands finish as JAIL_KILLED before
 * it returns. The workspace stays readable. Calling it again does nothing.
 */
void jail_kill(struct jail *jail);

/*
 * The quick half of that: has the commands' processes killed, and returns at once. jail_kill must
 * follow. Accepts NULL.
 */
void jail_kill_commands(struct jail *jail);

/* Kills, without any callback, and frees. Accepts NULL. */
void jail_close(struct jail *jail);

/*
 * The same, for a process that is about to exit and has no witness. If every command's processes
 * are already dead, it does not wait: the kernel takes the empty jail down after that exit.
 */
void jail_leave(struct jail *jail);

static inline void drop_jail(struct jail **jail)
{
	jail_close(*jail);
}

bool jail_is_alive(const struct jail *jail);

/* Where its workspace lies. */
const char *jail_workdir(const struct jail *jail);

/* False if no witness was asked for, or the kernel offers none. Containment is the same. */
bool jail_is_witnessed(const struct jail *jail);

/*
 * Under gVisor, has the calls that were made so far reported now. Call it before taking a
 * connection or a query that on_local is to explain.
 */
void jail_hear_witness(struct jail *jail);

/* A new array of names, such as ["user-namespace", ..., "landlock-abi-6", "memory-watchdog"]. */
json_t *jail_layers(const struct jail *jail);

/* A listening, non-blocking socket on the jail's 127.0.0.1, now the caller's; or -1. */
int jail_take_listener(struct jail *jail, unsigned port);
/* A second descriptor of it, which leaves it to be taken. */
int jail_copy_listener(struct jail *jail, unsigned port);
/* As jail_take_listener, for one of the spec's `ports`. */
int jail_take_port(struct jail *jail, size_t index);
/* The same for the resolver's datagram socket (cage/dns.h). Needs the spec's `internet`. */
int jail_take_resolver(struct jail *jail);

/* A non-blocking connection to a listener of jail_take_port's, and where it led; or -1. */
int jail_accept(int listener, struct jail_port *to);

/*
 * Waits until each connection and look-up that has been made in a guest has reached those sockets.
 * Returns false if the guest's network has stopped, which ends the jail.
 */
MUST_CHECK bool jail_flush_network(struct jail *jail);

/* ---- Commands ---- */

/* Borrowed for jail_spawn only. */
struct jail_command {
	const char *const *argv; /* a bare name is looked for in env's PATH, or JAIL_SEARCH_PATH */
	const char *const *env;	 /* NAME=VALUE constants beyond the jail's four; or NULL */
	const char *cwd;	 /* NULL for the workspace */
	const char *user;	 /* NAME|UID[:GROUP], with `root`; NULL for the image's user */
	bool privileged;	 /* root, with the key to the vault; `user` is ignored */
	const void *input;	 /* standard input, which then ends */
	size_t input_size;
	const int *pipes;	 /* or three pipe ends to be 0, 1 and 2; nothing is captured */
	bool separate_errors;	 /* otherwise standard error is merged into the output */
	size_t output_max_bytes; /* kept of each stream; 0 for 1 MiB. The rest is only counted */
	uint64_t timeout_ms;	 /* 0 for none. Kills every descendant of this command */
	bool no_survivors;	 /* kill its descendants when it exits, too */
	uint64_t label;		 /* comes back in sightings and limits: an act's seq */

	/* Optional. Gets all output (stream 1 or 2) as it comes, and the result then holds none. */
	void (*on_output)(void *context, int stream, const char *bytes, size_t size);
	void *context;
};

enum jail_ending {
	JAIL_EXITED,	/* by itself, or by a signal from within or the memory watchdog */
	JAIL_TIMED_OUT, /* its timeout */
	JAIL_KILLED,	/* jail_kill, jail_cancel, a stopped loop, or the launcher's death */
	JAIL_EXPIRED,	/* the jail's own wall clock */
};

struct jail_result {
	enum jail_ending ending;
	int exit_status; /* as a shell gives it: 128+N for signal N; 126 or 127 if it cannot start
			  */
	struct buffer output;
	struct buffer errors;
	uint64_t omitted_bytes; /* past output_max_bytes */
};

void jail_result_free(struct jail_result *result);

static inline void drop_jail_result(struct jail_result *result)
{
	jail_result_free(result);
}

/* Gets the command's `context`. The result is freed afterwards; its buffers may be moved out. */
typedef void jail_done_fn(void *context, struct jail_result *result);

/*
 * Starts a command. `on_done` is called once, when its first process has ended; background jobs
 * live on, and what they print from then on is discarded. `id`, if not NULL, is for jail_cancel.
 * Fails with JAIL_ENDED, or COMMAND_REFUSED (too long, or too many at once).
 */
MUST_CHECK bool jail_spawn(struct jail *jail, const struct jail_command *command,
			   jail_done_fn *on_done, uint64_t *id, struct error *err);

/* Kills one running command and its descendants. Its `on_done` follows, from the loop. */
void jail_cancel(struct jail *jail, uint64_t id);

/*
 * Kills the first process of each running command, or all of that command's, and has it finish as
 * JAIL_KILLED before this returns. The jail and its other processes live on.
 */
void jail_abandon_commands(struct jail *jail, bool with_descendants);

/* Whether the last command to end left no process in the jail, and none has started since. */
bool jail_is_idle(const struct jail *jail);

/*
 * jail_spawn, then runs the loop until the command is done. If the loop is stopped first, the
 * whole jail is killed, and the result is JAIL_KILLED with the output so far.
 */
MUST_CHECK bool jail_run(struct jail *jail, const struct jail_command *command,
			 struct jail_result *result, struct error *err);

/*
 * Only within `on_sighting`, for a JAIL_SAW_EXEC: later sightings of that process, and of those
 * that it starts from now on, bear `label`. In all else they stay their command's: they are killed
 * with it, share its allowance against floods, and reach limits under its label. Returns false,
 * and the label stays, if the process has died or JAIL_MAX_RELABELS are used up.
 */
bool jail_relabel(struct jail *jail, uint64_t label);

/* ---- The workspace ---- */

/*
 * A path is relative to the workspace, or absolute as the jail sees it. Links are followed while
 * they stay inside. Any route out fails with PATH_ESCAPE, a full workspace with WORKSPACE_FULL, and
 * anything else (missing, a folder, a FIFO) with FILE_ERROR.
 */

/* Copies a tree into the workspace. Call it before the first command. With a `layer`, the
 * tree must last until jail_collect. */
MUST_CHECK bool jail_populate(struct jail *jail, const struct tree *files, struct error *err);

/* The same for a scratch home. */
MUST_CHECK bool jail_populate_home(struct jail *jail, const struct tree *files, struct error *err);

/*
 * Ends every process but not the jail, and forgets the limits that they reached and the
 * connections that they left waiting. Then reads the workspace and the scratch home as jail_collect
 * does, and the other scratch folders, with absolute paths, into `temporary`. Of a jail that has
 * ended, it reads only the workspace.
 */
MUST_CHECK bool jail_take_stock(struct jail *jail, struct tree *workspace, struct tree *home,
				struct tree *temporary, struct error *err);

/*
 * Reports opens of this file, under whatever name, as JAIL_SAW_OPEN. It may lie in a scratch folder
 * too. Needs JAIL_WITNESS_OPENS.
 */
MUST_CHECK bool jail_watch(struct jail *jail, const char *path, struct error *err);

/* Where `path` really leads, relative to the workspace ("." for itself). It need not exist. */
MUST_CHECK bool jail_resolve(struct jail *jail, const char *path, char **resolved,
			     struct error *err);

/* Appends at most `max_bytes` to `content`. */
MUST_CHECK bool jail_read_file(struct jail *jail, const char *path, size_t max_bytes,
			       struct buffer *content, bool *truncated, struct error *err);

/* Creates or replaces a file, and makes the folders above it. */
MUST_CHECK bool jail_write_file(struct jail *jail, const char *path, const void *content,
				size_t size, struct error *err);

/* The same for a file of a tree, with its mode. */
MUST_CHECK bool jail_write_entry(struct jail *jail, const struct tree_entry *file,
				 struct error *err);

/* Appends a folder's names, sorted, one a line, with "/" after folders; at most `max_bytes`. */
MUST_CHECK bool jail_list(struct jail *jail, const char *path, size_t max_bytes,
			  struct buffer *listing, bool *truncated, struct error *err);

/*
 * Kills the jail, then reads all of the workspace into the empty tree `files`, sorted. Marked as
 * omitted: folders nested too deep, files with large holes, and hard links past the workspace's
 * size.
 */
MUST_CHECK bool jail_collect(struct jail *jail, struct tree *files, struct error *err);

/* The same for a jail that is to live on. A file that is changing meanwhile may be read in part. */
MUST_CHECK bool jail_peek(struct jail *jail, struct tree *files, struct error *err);

/* ---- The whole of a guest ---- */

/*
 * These need the boundary `gvisor`. They act as the guest's root, through no program of the
 * guest's, and turn the loop. `path` is absolute. Links above it are followed as a command would;
 * none at or beneath it is. A process that is still running can race them, so end those first
 * (jail_take_stock). They fail with FILE_ERROR or JAIL_ENDED.
 */

/* Makes `path` a folder that holds `files` and nothing else, whatever was there. They are root's.
 */
MUST_CHECK bool jail_put(struct jail *jail, const char *path, const struct tree *files,
			 struct error *err);

/* The same, but what a folder at `path` already holds under other names stays. */
MUST_CHECK bool jail_put_over(struct jail *jail, const char *path, const struct tree *files,
			      struct error *err);

/*
 * Reads into the empty tree `files`, sorted: what a folder holds, anything else as one entry under
 * its own name, and nothing if `path` does not exist. It fails past `max_bytes`, towards which each
 * entry counts its content, its path and 40 bytes.
 */
MUST_CHECK bool jail_get(struct jail *jail, const char *path, size_t max_bytes, struct tree *files,
			 struct error *err);

/*
 * Makes JAIL_VAULT hold these two trees and nothing else. It, and what `guarded` has, belong to a
 * user and a group that the workload's root can neither become nor overrule, so their modes hold
 * even for one who gets at an open file through /proc. The rest is root's.
 *
 * Only a `privileged` command is in that group. It also has CAP_SYS_ADMIN, which it must drop
 * before it runs anything of the workload's, and a harmless capability, which it must keep: no
 * process without that one can trace it.
 */
MUST_CHECK bool jail_fill_vault(struct jail *jail, const struct tree *guarded,
				const struct tree *plain, struct error *err);

/* As jail_system_changes, for a jail that is to live on. */
json_t *jail_peek_system(struct jail *jail);

/*
 * Kills the jail, and tells what has changed outside the workspace and the scratch folders, as a
 * new {complete, changes: [{path, change, kind, mode, uid, gid, size}]}. `complete` is false if the
 * list was cut, or the guest had ended before it could be asked. NULL for a jail without `root`.
 */
json_t *jail_system_changes(struct jail *jail);
