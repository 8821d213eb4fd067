#include "cage/image/draft.h"

#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "base/units.h"
#include "cage/image/codes.h"
#include "cage/image/config.h"
#include "cage/image/image.h"
#include "cage/image/inventory.h"
#include "cage/image/layout.h"

/* The name is fixed, so that the next attempt clears what a killed one left. */
#define STAGING ".partial"

static volatile sig_atomic_t caught_signal;
static volatile sig_atomic_t signalled_child;

static void on_signal(int number)
{
	int saved = errno;

	caught_signal = number;
	if (signalled_child)
		(void)kill(signalled_child, SIGTERM);
	errno = saved;
}

static void catch_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	struct sigaction before;

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			(void)sigaction(numbers[i], &action, NULL);
}

void draft_pass_signals_to(pid_t child)
{
	signalled_child = child;
	if (child && caught_signal)
		(void)kill(child, SIGTERM);
}

bool draft_check_signals(struct error *err)
{
	if (!caught_signal)
		return true;
	error_fill(err, ERR_STOPPED, "signal %d came, and no image was made", (int)caught_signal);
	err->status = 128 + caught_signal;
	return false;
}

static bool check_vacant(const struct draft *draft, bool replace, struct error *err)
{
	OWNED(names) struct names names = { 0 };
	bool is_ours = file_exists(draft->lock, IMAGE_MANIFEST);

	if (!file_list(draft->lock, ".", &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];

		if (string_is(name, STAGING))
			continue;
		if (!is_ours || !(string_is(name, IMAGE_ROOT) || string_is(name, IMAGE_MANIFEST) ||
				  string_is(name, IMAGE_OWNERS)))
			return error_set(err, ERR_IMAGE_EXISTS,
					 "%s already holds %s; name a new or empty folder",
					 draft->folder, name);
	}
	if (is_ours && !replace)
		return error_set(err, ERR_IMAGE_EXISTS,
				 "%s already holds an image; add --replace to make it again",
				 draft->folder);
	return true;
}

static bool make_root(const struct draft *draft)
{
	return mkdirat(draft->lock, STAGING "/" IMAGE_ROOT, 0700) == 0 &&
	       fchmodat(draft->lock, STAGING "/" IMAGE_ROOT, 0755, 0) == 0;
}

bool draft_open(struct draft *draft, const char *folder, bool replace, struct error *err)
{
	catch_signals();
	draft->folder = path_resolve(folder);
	draft->made_folder = !file_exists(AT_FDCWD, draft->folder);
	if (!draft->made_folder && !file_is_folder(AT_FDCWD, draft->folder))
		return error_set(err, ERR_IMAGE_EXISTS, "%s exists and is not a folder", folder);
	if (!file_make_folders(AT_FDCWD, draft->folder, 0755, err))
		return false;
	draft->lock = open(draft->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (draft->lock < 0)
		return error_set(err, ERR_IO, "cannot open %s: %m", folder);
	/* Some network file systems cannot lock a folder, and there we do without. */
	if (flock(draft->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_set(err, ERR_IMAGE_EXISTS, "another process is making %s", folder);
	if (!check_vacant(draft, replace, err))
		return false;
	file_remove_all(draft->lock, STAGING);
	draft->staging = path_join(draft->folder, STAGING);
	if (mkdir(draft->staging, 0700) < 0 || !make_root(draft))
		return error_set(err, ERR_IO, "cannot write in %s: %m", folder);
	return true;
}

static bool pass_on_failure(const json_t *answer, int status, const char *name, struct error *err)
{
	const struct error_code codes[] = { ERR_BAD_ARCHIVE, ERR_BAD_IMAGE, ERR_TOO_LARGE,
					    ERR_UNREADABLE, ERR_IO };

	for (size_t i = 0; i < COUNT_OF(codes); i++)
		if (string_is(json_get_text(answer, "code"), codes[i].name))
			return error_set(err, codes[i], "%s: %s", name,
					 json_get_text_or(answer, "message", ""));
	return error_set(err, ERR_HELPER_FAILED, "%s: the unpacker ended with status %d", name,
			 status);
}

/* One of the unpacker's jobs, which its main.c lists. It can write only in the new root. */
struct job {
	const char *words[3];
	int input, output;
	const char *name;
};

static bool run_job(struct draft *draft, const struct job *job, struct error *err)
{
	OWNED(str) char *root = path_join(draft->staging, IMAGE_ROOT);
	OWNED(buffer) struct buffer output = { 0 };
	OWNED(str) char *helper = NULL;
	bool has_producer = signalled_child != 0;
	int ends[2];
	pid_t pid;

	json_decref(MOVE(draft->unpacked, NULL));
	if (!paths_helper("agent-cage-unpack", &helper, err))
		return false;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, ERR_IO, "cannot start the unpacker: %m");

	OWNED(fd) int answers = ends[0];
	const char *const argv[] = { helper, job->words[0], job->words[1], job->words[2], NULL };
	const int fds[] = { job->input, ends[1], STDERR_FILENO, job->output };
	const struct spawn spawn = { .argv = argv,
				     .fds = fds,
				     .fd_count = COUNT_OF(fds),
				     .folder = root,
				     .death_signal = SIGKILL };
	bool started = spawn_start(&spawn, &pid, err);

	drop_fd(&ends[1]);
	if (!started)
		return false;
	/* A producer that is stopped ends the archive, and with it the unpacker. */
	if (!has_producer)
		draft_pass_signals_to(pid);

	bool answered = file_read_fd(answers, helper, MIB, &output, err) &&
			json_parse(buffer_text(&output), output.length, &draft->unpacked, err);

	if (!has_producer)
		draft_pass_signals_to(0);
	drop_fd(&(int){ MOVE(answers, -1) });

	int status = spawn_wait(pid);

	return draft_check_signals(err) &&
	       ((answered && status == 0) ||
		pass_on_failure(draft->unpacked, status, job->name, err));
}

static bool run_unpacking(struct draft *draft, struct job job, struct error *err)
{
	OWNED(fd)
	int owners = openat(draft->lock, STAGING "/" IMAGE_OWNERS,
			    O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (owners < 0 || fchmod(owners, 0644) < 0)
		return error_set(err, ERR_IO, "cannot write in %s: %m", draft->folder);
	job.output = owners;
	return run_job(draft, &job, err);
}

bool draft_unpack(struct draft *draft, int fd, const char *name, struct error *err)
{
	return run_unpacking(draft, (struct job){ { "root" }, .input = fd, .name = name }, err);
}

bool draft_unpack_layers(struct draft *draft, int folder, struct image_choice choice,
			 const char *name, struct error *err)
{
	const struct job job = { { "layers", choice.platform ?: "", choice.tag ?: "" },
				 .input = folder,
				 .name = name };

	return run_unpacking(draft, job, err);
}

bool draft_pack(struct draft *draft, const char *image, int fd, struct error *err)
{
	return run_job(draft, &(struct job){ { "pack", image }, -1, fd, image }, err);
}

bool draft_root_has(const struct draft *draft, const char *name)
{
	OWNED(str) char *path = path_join(STAGING "/" IMAGE_ROOT, name);

	return file_exists(draft->lock, path);
}

bool draft_set_aside(struct draft *draft, int *folder, struct error *err)
{
	if (renameat(draft->lock, STAGING "/" IMAGE_ROOT, draft->lock, STAGING "/aside") == 0 &&
	    make_root(draft))
		*folder = openat(draft->lock, STAGING "/aside", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return *folder >= 0 || error_set(err, ERR_IO, "cannot write in %s: %m", draft->folder);
}

static bool write_manifest(const struct draft *draft, json_t *manifest, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_set_text(manifest, "fingerprint", hash_to_hex(image_fingerprint(draft->staging)).text);
	json_add_indented(&text, manifest);
	buffer_add_char(&text, '\n');
	return file_create(draft->lock, STAGING "/" IMAGE_MANIFEST, 0644, text.data, text.length,
			   err);
}

/* An old root is moved into the staging folder, and goes when that does. */
static bool move_into_place(const struct draft *draft, bool has_owners, struct error *err)
{
	int dir = draft->lock;

	if ((renameat(dir, IMAGE_ROOT, dir, STAGING "/old") < 0 && errno != ENOENT) ||
	    renameat(dir, STAGING "/" IMAGE_MANIFEST, dir, IMAGE_MANIFEST) < 0 ||
	    (unlinkat(dir, IMAGE_OWNERS, 0) < 0 && errno != ENOENT) ||
	    (has_owners && renameat(dir, STAGING "/" IMAGE_OWNERS, dir, IMAGE_OWNERS) < 0) ||
	    renameat(dir, STAGING "/" IMAGE_ROOT, dir, IMAGE_ROOT) < 0)
		return error_set(err, ERR_IO, "cannot put the image in %s: %m", draft->folder);
	return true;
}

static json_t *summarise(const struct draft *draft, const json_t *manifest)
{
	json_t *summary = json_object();

	json_set_text(summary, "name", json_get_text(manifest, "name"));
	json_set_text(summary, "dir", draft->folder);
	json_set_text(summary, "digest", json_get_text(manifest, "digest"));
	json_set_integer(summary, "packages",
			 (int64_t)json_object_size(json_object_get(manifest, "packages")));
	json_set_integer(summary, "bytes", json_get_integer(draft->unpacked, "bytes", 0));
	json_set_integer(summary, "skipped", json_get_integer(draft->unpacked, "skipped", 0));
	return summary;
}

bool draft_publish(struct draft *draft, const char *name, json_t *spec, json_t **summary,
		   struct error *err)
{
	OWNED(str) char *root = path_join(draft->staging, IMAGE_ROOT);
	OWNED(json) json_t *manifest = json_object();
	json_t *config = json_object_get(draft->unpacked, "config");
	struct hash digest;

	if (!image_check_config(config, err) || !image_digest(draft->staging, &digest, err))
		return false;
	json_set_integer(manifest, "format", IMAGE_FORMAT);
	json_set_text(manifest, "name", name);
	if (!image_put_digests(draft->staging, hash_to_hex(digest).text, config, manifest, err))
		return false;
	json_put(manifest, "config", json_incref(config));
	json_put(manifest, "spec", json_incref(spec));
	if (!inventory_take(root, manifest, err) || !write_manifest(draft, manifest, err) ||
	    !draft_check_signals(err) ||
	    !move_into_place(draft, json_object_get(manifest, "ownersDigest"), err))
		return false;
	*summary = summarise(draft, manifest);
	return true;
}

void drop_draft(struct draft *draft)
{
	if (draft->staging)
		file_remove_all(AT_FDCWD, draft->staging);
	if (draft->staging && draft->made_folder)
		(void)rmdir(draft->folder);
	drop_fd(&draft->lock);
	json_decref(draft->unpacked);
	free(draft->staging);
	free(draft->folder);
}
