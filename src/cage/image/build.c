/* From a spec to an archive, by mmdebstrap, and from there into a draft. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/keys.h"
#include "base/spawn.h"
#include "cage/image/codes.h"
#include "cage/image/draft.h"
#include "cage/image/image.h"
#include "cage/image/sources.h"

#define SPEC_PACKAGES_MAX 1000
#define NAME_MAX_BYTES 100
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

/* There is no key for files, scripts or repositories: packages are the only way in. */
static const struct key spec_keys[] = {
	{ "name", KEY_TEXT, "The image's name; by default the file's, without its extension" },
	{ "suite", KEY_TEXT, "The release, such as bookworm", .required = true },
	{ "packages", KEY_LIST, "What to install beyond the essential packages", .required = true,
	  .item = &keys_text_item },
	{ "unadvertised", KEY_LIST, "Those of the packages that the contract need not mention",
	  .item = &keys_text_item },
	{ 0 },
};

static const char *const fixed_options[] = {
	"mmdebstrap",
	"--variant=essential",
	"--format=tar",
	"--dpkgopt=path-exclude=/usr/share/man/*",
	"--dpkgopt=path-include=/usr/share/man/man[1-9]",
	"--dpkgopt=path-exclude=/usr/share/info/*",
	"--dpkgopt=path-exclude=/usr/share/locale/*",
	"--dpkgopt=path-exclude=/usr/share/doc/*",
	"--dpkgopt=path-include=/usr/share/doc/*/copyright",
	/* These describe the host, and a proxy's or a mirror's address may hold a password. */
	("--customize-hook=cd \"$1/etc\" && rm -f hostname resolv.conf apt/sources.list "
	 "apt/sources.list.d/* apt/apt.conf.d/99mmdebstrap"),
};

/* Debian's own rule. It keeps out options, paths, patterns and the separators of lists. */
static bool is_name(const json_t *value)
{
	const char *text = json_string_value(value);
	size_t length = json_string_length(value);

	return length <= NAME_MAX_BYTES && strspn(text, LETTERS_AND_DIGITS) > 0 &&
	       strspn(text, LETTERS_AND_DIGITS "+-.") == length && !string_ends(text, "-");
}

static bool check_name(const struct document *spec, const json_t *value, struct error *err)
{
	return !value || is_name(value) ||
	       document_fail(spec, value, NULL, err, ERR_BAD_VALUE,
			     "'%.100s' is not a name: use at most %d lower-case letters, digits, "
			     "'+', '-' and '.', starting with a letter or digit",
			     json_string_value(value), NAME_MAX_BYTES);
}

static bool check_spec(const struct document *spec, struct error *err)
{
	const json_t *packages = json_object_get(spec->root, "packages");
	const json_t *unadvertised = json_object_get(spec->root, "unadvertised");

	if (!keys_check(spec, spec->root, spec_keys, err) ||
	    !check_name(spec, json_object_get(spec->root, "name"), err) ||
	    !check_name(spec, json_object_get(spec->root, "suite"), err))
		return false;
	if (json_array_size(packages) > SPEC_PACKAGES_MAX)
		return document_fail(spec, spec->root, "packages", err, ERR_TOO_LARGE,
				     "more than %d packages", SPEC_PACKAGES_MAX);
	for (size_t i = 0; i < json_array_size(packages); i++)
		if (!check_name(spec, json_array_get(packages, i), err))
			return false;
	for (size_t i = 0; i < json_array_size(unadvertised); i++) {
		const json_t *name = json_array_get(unadvertised, i);

		if (!json_list_has(packages, json_string_value(name)))
			return document_fail(
				spec, name, NULL, err, ERR_BAD_VALUE,
				"'%.100s' is unadvertised but is not among the packages",
				json_string_value(name));
	}
	return true;
}

static char *name_of(const struct document *spec)
{
	const char *given = json_get_text(spec->root, "name");
	const char *file = path_name(spec->path);
	const char *dot = strrchr(file, '.');

	if (given)
		return string_copy(given);
	return dot && file[0] != '.' ? string_copy_bytes(file, (size_t)(dot - file))
				     : string_copy(file);
}

static void add_arguments(const json_t *spec, const char *mirror, struct names *argv)
{
	const json_t *packages = json_object_get(spec, "packages");
	const char *suite = json_get_text(spec, "suite");
	struct buffer include = { 0 };

	for (size_t i = 0; i < COUNT_OF(fixed_options); i++)
		names_add(argv, string_copy(fixed_options[i]));
	for (size_t i = 0; i < json_array_size(packages); i++)
		buffer_printf(&include, "%s%s", i ? "," : "--include=",
			      json_string_value(json_array_get(packages, i)));
	if (include.length)
		names_add(argv, buffer_take(&include));
	/* By descriptor, because any user can read a command line. */
	names_add(argv, string_copy("--aptopt=/proc/self/fd/3"));
	names_add(argv, string_copy("--"));
	names_add(argv, string_copy(suite));
	names_add(argv, string_copy("-"));
	if (mirror)
		names_add(argv, string_copy(mirror));
	else
		sources_choose(suite, argv);
	names_add(argv, NULL);
}

static bool start_mmdebstrap(const json_t *spec, const char *mirror, int out, pid_t *pid,
			     struct error *err)
{
	OWNED(fd) int settings_file = memfd_create("apt.conf", MFD_CLOEXEC);
	OWNED(buffer) struct buffer settings = { 0 };
	OWNED(names) struct names argv = { 0 };

	sources_add_settings(&settings);
	if (settings_file < 0 || !file_write_all(settings_file, settings.data, settings.length))
		return error_set(err, ERR_IO, "cannot pass on apt's settings: %m");
	add_arguments(spec, mirror, &argv);

	/* In a group of its own, since it cleans up only if all its processes get the signal. */
	const struct spawn spawn = { .argv = (const char *const *)argv.items,
				     .env = spawn_our_env(),
				     .fds = (const int[]){ -1, out, STDERR_FILENO, settings_file },
				     .fd_count = 4,
				     .folder = "/",
				     .death_signal = SIGTERM,
				     .new_session = true };

	return spawn_start(&spawn, pid, err) ||
	       error_set(err, ERR_IMAGE_BUILD_FAILED,
			 "cannot start mmdebstrap; install the package of that name, or use "
			 "`agent-cage image import`");
}

static bool fill_draft(struct draft *draft, const struct document *spec, const char *mirror,
		       struct error *err)
{
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, ERR_IO, "cannot make a pipe: %m");

	OWNED(fd) int archive = ends[0];
	bool started = start_mmdebstrap(spec->root, mirror, ends[1], &pid, err);

	drop_fd(&ends[1]);
	if (!started)
		return false;
	draft_pass_signals_to(-pid);

	bool unpacked = draft_unpack(draft, archive, "mmdebstrap's archive", err);

	drop_fd(&(int){ MOVE(archive, -1) });

	int status = spawn_wait(pid);

	draft_pass_signals_to(0);
	if (!draft_check_signals(err))
		return false;
	/* Either one's failure brings down the other, and only a cut archive blames mmdebstrap. */
	if (status == 0 || (!unpacked && !error_is(err, ERR_BAD_ARCHIVE)))
		return unpacked;
	return error_set(err, ERR_IMAGE_BUILD_FAILED,
			 "%s: mmdebstrap ended with status %d, for the reason it gave above%s",
			 spec->path, status,
			 geteuid() == 0 ? ""
					: "; without root it needs uidmap and a range in "
					  "/etc/subuid, or else fakechroot and fakeroot");
}

bool image_build(const char *spec_path, const char *mirror, struct image_target target,
		 json_t **summary, struct error *err)
{
	bool is_local = file_exists(AT_FDCWD, spec_path) && !file_is_folder(AT_FDCWD, spec_path);
	OWNED(str) char *shipped = is_local ? NULL : image_shipped_spec(spec_path);
	OWNED(document) struct document spec = { 0 };
	OWNED(draft) struct draft draft = DRAFT_NONE;

	if (!document_load(&spec, shipped ? shipped : spec_path, err) || !check_spec(&spec, err))
		return false;

	OWNED(str) char *name = name_of(&spec);
	OWNED(str) char *cached = image_cache_folder(name);

	return draft_open(&draft, target.folder ? target.folder : cached, target.replace, err) &&
	       fill_draft(&draft, &spec, mirror, err) &&
	       draft_publish(&draft, name, spec.root, summary, err);
}
