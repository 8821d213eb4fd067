/*
 * From a Dockerfile to an archive of layers, by buildah, and from there into a draft.
 *
 * buildah gets a storage, a home and settings of its own for each build. So it neither uses nor
 * leaves images, and none of the host's variables, mounts or credentials reach a RUN.
 */
#include <signal.h>
#include <string.h>

#include "base/spawn.h"
#include "base/text.h"
#include "base/units.h"
#include "cage/image/codes.h"
#include "cage/image/image.h"
#include "cage/image/standin.h"

#define DOCKERFILE_MAX_BYTES MIB
#define PIPE_BYTES (64 * KIB)
#define RESULT "image.tar"

/* What buildah itself needs to pull an image. A RUN sees none of them. */
static const char *const passed_variables[] = {
	"PATH",
	"http_proxy",
	"https_proxy",
	"no_proxy",
	"HTTP_PROXY",
	"HTTPS_PROXY",
	"NO_PROXY",
	"SSL_CERT_DIR",
	"SSL_CERT_FILE",
	"REGISTRY_AUTH_FILE",
	"CONTAINERS_REGISTRIES_CONF",
};

/* This driver works on any file system and for any user, and leaves no mount behind. */
static const char storage_settings[] = "[storage]\ndriver = \"vfs\"\n";

struct workshop {
	char *folder; /* buildah's current folder and home, which holds all that it writes */
	struct names env;
	bool was_used;
};

static bool open_workshop(struct workshop *workshop, struct error *err)
{
	static const char *const homes[] = { "HOME", "TMPDIR", "XDG_RUNTIME_DIR" };
	const char *temporary = getenv("TMPDIR");
	OWNED(str) char *parent = path_resolve(temporary && temporary[0] ? temporary : "/var/tmp");
	OWNED(str) char *folder = path_join(parent, "agent-cage-build-XXXXXX");

	if (!mkdtemp(folder))
		return error_set(err, ERR_IO, "cannot make a folder in %s: %m", parent);
	workshop->folder = MOVE(folder, NULL);

	OWNED(str) char *empty = path_join(workshop->folder, "empty");
	OWNED(str) char *storage = path_join(workshop->folder, "storage.conf");

	for (size_t i = 0; i < COUNT_OF(passed_variables); i++) {
		const char *value = getenv(passed_variables[i]);

		if (value)
			names_add(&workshop->env,
				  string_format("%s=%s", passed_variables[i], value));
	}
	for (size_t i = 0; i < COUNT_OF(homes); i++)
		names_add(&workshop->env, string_format("%s=%s", homes[i], workshop->folder));
	names_add(&workshop->env, string_format("CONTAINERS_CONF=%s", empty));
	names_add(&workshop->env, string_format("CONTAINERS_STORAGE_CONF=%s", storage));
	names_add(&workshop->env,
		  string_format("BUILDAH_ISOLATION=%s", getenv("BUILDAH_ISOLATION") ?: "chroot"));
	names_add(&workshop->env, NULL);
	return file_create(AT_FDCWD, empty, 0600, "", 0, err) &&
	       file_create(AT_FDCWD, storage, 0600, storage_settings, strlen(storage_settings),
			   err);
}

static void add_words(struct names *argv, const char *const *words)
{
	for (; *words; words++)
		names_add(argv, string_copy(*words));
}

static void add_buildah(struct names *argv, const struct workshop *workshop)
{
	names_add(argv, string_copy("buildah"));
	names_add(argv, string_format("--root=%s/storage", workshop->folder));
	names_add(argv, string_format("--runroot=%s/run", workshop->folder));
	names_add(argv, string_format("--default-mounts-file=%s/empty", workshop->folder));
	names_add(argv, string_copy("--storage-driver=vfs"));
}

/* As root, or as the root of an ordinary user's subordinate ids. `out` may be -1. */
static bool start_as_root(const struct workshop *workshop, const char *const *words, int out,
			  pid_t *pid, struct error *err)
{
	OWNED(names) struct names argv = { 0 };

	if (geteuid() != 0) {
		add_buildah(&argv, workshop);
		add_words(&argv, (const char *const[]){ "unshare", "--", NULL });
	}
	add_words(&argv, words);
	names_add(&argv, NULL);

	const struct spawn spawn = { .argv = (const char *const *)argv.items,
				     .env = (const char *const *)workshop->env.items,
				     .fds = (const int[]){ -1, out, out },
				     .fd_count = 3,
				     .folder = workshop->folder,
				     .death_signal = SIGKILL,
				     .new_session = true };

	return spawn_start(&spawn, pid, err);
}

static bool start_buildah(const struct workshop *workshop, const char *const *words, int out,
			  pid_t *pid, struct error *err)
{
	/*
	 * buildah's chroot shares the host's processes, so a daemon that a RUN starts would live
	 * on, and a `pkill` would hit the host's. The shell is the init that reaps orphans.
	 */
	static const char *const own_processes[] = { "unshare",	     "--pid", "--kill-child",
						     "--mount-proc", "sh",    "-c",
						     "\"$@\"; exit", "sh",    NULL };
	OWNED(names) struct names argv = { 0 };

	add_words(&argv, own_processes);
	add_buildah(&argv, workshop);
	add_words(&argv, words);
	names_add(&argv, NULL);
	return start_as_root(workshop, (const char *const *)argv.items, out, pid, err);
}

static bool find_buildah(struct error *err)
{
	const struct spawn spawn = { .argv = (const char *const[]){ "buildah", "--version",
								    NULL } };
	pid_t pid;

	if (!spawn_start(&spawn, &pid, err))
		return error_set(err, ERR_IMAGE_BUILD_FAILED,
				 "cannot start buildah; install the package of that name (apt-get "
				 "install buildah), or build elsewhere and give `docker save`'s "
				 "archive to `agent-cage image import`");
	(void)spawn_wait(pid);
	return true;
}

static void drop_workshop(struct workshop *workshop)
{
	const char *const removal[] = { "rm", "-rf", workshop->folder, NULL };
	struct error ignored;
	pid_t pid;

	/* An ordinary user's storage has files of their subordinate ids. */
	if (workshop->was_used && start_as_root(workshop, removal, -1, &pid, &ignored))
		(void)spawn_wait(pid);
	if (workshop->folder)
		file_remove_all(AT_FDCWD, workshop->folder);
	free(workshop->folder);
	names_free(&workshop->env);
}

static void show(const char *bytes, size_t length)
{
	OWNED(buffer) struct buffer shown = { 0 };

	text_add_printable(&shown, bytes, length, TEXT_KEEP_LINES);
	(void)!file_write_all(STDERR_FILENO, shown.data, shown.length);
}

/* What a RUN prints is a stranger's text. */
static void relay_output(int fd)
{
	OWNED(buffer) struct buffer text = { 0 };

	for (;;) {
		char *room = buffer_reserve(&text, PIPE_BYTES);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, PIPE_BYTES));
		size_t kept = 0;

		if (got <= 0)
			return;
		for (ssize_t i = 0; i < got; i++)
			if (room[i] != '\r')
				room[kept++] = room[i];
		buffer_commit(&text, kept);

		size_t whole = text_whole_characters(text.data, text.length);

		show(text.data, whole);
		buffer_consume(&text, whole);
	}
}

static bool run_buildah(struct workshop *workshop, const char *const *words, const char *file,
			struct error *err)
{
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, ERR_IO, "cannot make a pipe: %m");

	OWNED(fd) int output = ends[0];
	bool started = start_buildah(workshop, words, ends[1], &pid, err);

	drop_fd(&ends[1]);
	if (!started)
		return false;
	workshop->was_used = true;
	draft_pass_signals_to(-pid);
	relay_output(output);

	int status = spawn_wait(pid);

	draft_pass_signals_to(0);
	if (!draft_check_signals(err))
		return false;
	return status == 0 ||
	       error_set(err, ERR_IMAGE_BUILD_FAILED,
			 "%s: buildah ended with status %d, for the reason it gave above. --base "
			 "IMAGE stands in for a base that cannot be pulled%s",
			 file, status,
			 geteuid() == 0 ? ""
					: ". Without root, buildah needs uidmap and a range in "
					  "/etc/subuid and /etc/subgid");
}

static bool use_base(struct workshop *workshop, struct draft *draft, const char *base,
		     struct buffer *dockerfile, struct error *err)
{
	OWNED(str) char *layout = path_join(workshop->folder, "base");
	OWNED(buffer) struct buffer original = MOVE(*dockerfile, (struct buffer){ 0 });
	OWNED(names) struct names replaced = { 0 };
	struct hash_hex id;

	if (!standin_export(draft, base, layout, &id, err))
		return false;
	standin_rewrite(buffer_text(&original), id.text, dockerfile, &replaced);
	for (size_t i = 0; i < replaced.count; i++) {
		OWNED(str)
		char *line = string_format("%s stands in for %s.\n", base, replaced.items[i]);

		show(line, strlen(line));
	}
	return run_buildah(workshop, (const char *const[]){ "pull", "--quiet", "oci:base", NULL },
			   base, err);
}

static bool build(struct workshop *workshop, const struct image_recipe *recipe, const char *file,
		  struct error *err)
{
	static const char *const options[] = {
		"build",
		/* OCI's format has no SHELL, and buildah would pass over it. */
		"--format=docker",
		"--layers=false",
		/* A proxy's address may hold a password. */
		"--http-proxy=false",
		("--tag=docker-archive:" RESULT),
		NULL,
	};
	OWNED(names) struct names words = { 0 };

	add_words(&words, options);
	names_add(&words, string_format("--file=%s/Dockerfile", workshop->folder));
	for (size_t i = 0; recipe->args && recipe->args[i]; i++)
		names_add(&words, string_format("--build-arg=%s", recipe->args[i]));
	names_add(&words, path_resolve(recipe->context));
	names_add(&words, NULL);
	return run_buildah(workshop, (const char *const *)words.items, file, err);
}

static bool take_result(const struct workshop *workshop, struct draft *draft, const char *file,
			struct error *err)
{
	OWNED(str) char *path = path_join(workshop->folder, RESULT);
	OWNED(fd) int archive = open(path, O_RDONLY | O_CLOEXEC);
	OWNED(fd) int layers = -1;

	if (archive < 0)
		return error_set(err, ERR_IMAGE_BUILD_FAILED, "%s: buildah left no image: %m",
				 file);
	return draft_unpack(draft, archive, file, err) && draft_set_aside(draft, &layers, err) &&
	       draft_unpack_layers(draft, layers, (struct image_choice){ 0 }, file, err) &&
	       (draft_root_has(draft, "usr/.") ||
		error_set(err, ERR_IMAGE_BUILD_FAILED,
			  "%s: the image has no /usr, which a jail needs", file));
}

static bool check_recipe(const struct image_recipe *recipe, struct error *err)
{
	if (!file_is_folder(AT_FDCWD, recipe->context))
		return error_set(err, ERR_NOT_FOUND, "%s is not a folder", recipe->context);
	/* buildah would take the value of a bare name from the environment. */
	for (size_t i = 0; recipe->args && recipe->args[i]; i++)
		if (recipe->args[i][0] == '=' || !strchr(recipe->args[i], '='))
			return error_set(err, ERR_BAD_VALUE,
					 "the build's argument '%.100s' is not NAME=VALUE",
					 recipe->args[i]);
	return true;
}

static char *find_dockerfile(const struct image_recipe *recipe)
{
	OWNED(str) char *usual = path_join(recipe->context, "Dockerfile");
	OWNED(str) char *other = path_join(recipe->context, "Containerfile");

	if (recipe->file)
		return string_copy(recipe->file);
	return string_copy(!file_exists(AT_FDCWD, usual) && file_exists(AT_FDCWD, other) ? other
											 : usual);
}

bool image_build_dockerfile(const struct image_recipe *recipe, struct image_target target,
			    json_t **summary, struct error *err)
{
	OWNED(str) char *file = find_dockerfile(recipe);
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(str) char *base = NULL;
	OWNED(draft) struct draft draft = DRAFT_NONE;
	OWNED(workshop) struct workshop workshop = { 0 };

	if (!check_recipe(recipe, err) ||
	    !file_read(AT_FDCWD, file, DOCKERFILE_MAX_BYTES, &text, err) ||
	    (recipe->base && !image_resolve(recipe->base, NULL, &base, err)) ||
	    !find_buildah(err) || !draft_open(&draft, target.folder, target.replace, err) ||
	    !open_workshop(&workshop, err))
		return false;
	text_normalise_file(&text);

	OWNED(str) char *copy = path_join(workshop.folder, "Dockerfile");
	OWNED(str)
	char *notice = string_format("Building %s. Its commands run outside the jail, with the "
				     "network and with your rights.\n",
				     file);

	show(notice, strlen(notice));
	return (!base || use_base(&workshop, &draft, base, &text, err)) &&
	       file_create(AT_FDCWD, copy, 0600, text.data, text.length, err) &&
	       build(&workshop, recipe, file, err) && take_result(&workshop, &draft, file, err) &&
	       draft_publish(&draft, path_name(draft.folder), NULL, summary, err);
}
