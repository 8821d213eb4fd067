#include "cage/plan.h"

#include <limits.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/account.h"
#include "base/file.h"
#include "base/paths.h"
#include "cage/native/launcher/wire.h"

#define MAX_MOUNTS 64

/* Debian's pip stops if it has no authorities. The host's own list may name private ones. */
#define AUTHORITIES "/etc/ssl/certs/ca-certificates.crt"
#define PUBLIC_AUTHORITY "/usr/share/ca-certificates/mozilla/ISRG_Root_X1.crt"

/* Debian's Java does not start without these. The folders beside them may hold passwords. */
static const char *const java_settings[] = { "security", "logging.properties" };

/* An image's packages may also need these, matched by the start of the name. */
static const char *const image_settings[] = {
	"ImageMagick", "R",	      "debian_version", "fonts", "ghostscript", "groff",
	"java",	       "libreoffice", "magic",		"mime.", "papersize",	"perl",
	"php",	       "python",      "terminfo",	"texmf"
};

/* Service accounts have these as their homes. They hold nothing private. */
static const char *const public_homes[] = { "/", "/usr", "/usr/bin", "/usr/sbin", "/usr/games" };
static const char *const private_in_home[] = {
	".ssh",	   ".gnupg", ".aws",	       ".kube",	     ".netrc",
	".docker", ".azure", ".config/gcloud", ".config/gh", ".git-credentials"
};

/* A mount may not be, or hold, one of these: sockets of the host's services live there. */
static const char *const host_places[] = {
	"/dev", "/etc", "/run", "/run/user", "/tmp", "/var/lib"
};

/* Nor may it lie in one of these, unless it is on a removable disk. */
static const char *const system_places[] = { "/proc", "/sys", "/run" };
#define REMOVABLE_DISKS "/run/media"

struct plan {
	struct buffer *steps;
	const char *workdir;
	struct names targets; /* one for each step */
	struct names hidden;  /* resolved */
	struct names homes;   /* hidden too, but a mount or an image may lie in one */
	struct names own;     /* those of both that are our folders, and may not exist yet */
	struct names pythons; /* where each of Debian's Pythons looks for its settings */
};

static void drop_plan(struct plan *plan)
{
	names_free(&plan->targets);
	names_free(&plan->hidden);
	names_free(&plan->homes);
	names_free(&plan->own);
	names_free(&plan->pythons);
}

static void add_step(struct plan *plan, enum layout_kind kind, const char *source,
		     const char *target)
{
	buffer_printf(plan->steps, "%c%c%s%c%s%c", kind, 0, source, 0, target, 0);
	names_add(&plan->targets, string_copy(target));
}

/* The first of `places` that is `path` or lies under it. */
static const char *first_held(const char *path, const char *const *places, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (path_is_within(places[i], path))
			return places[i];
	return NULL;
}

/* The first of `places` that is `path` or lies above it. */
static const char *first_holding(const char *path, const char *const *places, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (path_is_within(path, places[i]))
			return places[i];
	return NULL;
}

#define ITEMS(names) (const char *const *)(names).items, (names).count
#define TABLE(array) array, COUNT_OF(array)

static void add_home(struct plan *plan, const char *home, bool with_private_folders)
{
	OWNED(str) char *resolved = path_resolve(home);

	for (size_t i = 0; with_private_folders && i < COUNT_OF(private_in_home); i++) {
		OWNED(str) char *path = path_join(resolved, private_in_home[i]);

		names_add(&plan->hidden, path_resolve(path));
	}
	if (!first_held(resolved, TABLE(public_homes)))
		names_add(&plan->homes, MOVE(resolved, NULL));
}

static void list_hidden(struct plan *plan, const struct jail_spec *spec)
{
	OWNED(str) char *keys = paths_config("");
	OWNED(str) char *cache = paths_cache("");
	OWNED(str) char *home = paths_home();

	/* The user database can be slow, and matters only for what the operator mounts. */
	const struct passwd *user = spec->mount_count > 0 ? account_numbered(geteuid()) : NULL;

	for (const char *const *path = spec->hidden; path && *path; path++)
		names_add(&plan->hidden, path_resolve(*path));
	names_add(&plan->own, path_resolve(keys));
	names_add(&plan->hidden, string_copy(plan->own.items[0]));
	names_add(&plan->own, path_resolve(cache));
	names_add(&plan->homes, string_copy(plan->own.items[1]));
	add_home(plan, home, spec->mount_count > 0);
	if (user)
		add_home(plan, user->pw_dir, true);
}

static void add_masks(struct plan *plan, const struct names *paths, const char *source,
		      const char *target)
{
	for (size_t i = 0; i < paths->count; i++) {
		if (!path_is_within(paths->items[i], source))
			continue;

		OWNED(str)
		char *inside = string_format("%s%s", target, paths->items[i] + strlen(source));

		add_step(plan, LAYOUT_MASK, "", inside);
	}
}

/* Only what exists can be masked, and another run may fill these while this one lasts. */
static void make_own_folders(const struct plan *plan, const char *source)
{
	struct error ignored;

	for (size_t i = 0; i < plan->own.count; i++)
		if (path_is_within(plan->own.items[i], source) &&
		    !file_make_folders(AT_FDCWD, plan->own.items[i], 0700, &ignored))
			continue; /* then no run of this user's can either */
}

static bool add_around_workdir(struct plan *plan, const char *root, const char *folder,
			       struct error *err);

/* Gives the jail `root`'s entry at `target`, if there is one. `root` is "" for the host. */
static bool add_entry(struct plan *plan, const char *root, const char *target, struct error *err)
{
	OWNED(str) char *source = string_format("%s%s", root, target);
	const char *hidden = first_holding(source, ITEMS(plan->hidden));
	char link[PATH_MAX] = "";
	struct stat status;

	if (path_is_within(target, plan->workdir) || lstat(source, &status) < 0)
		return true;
	if (hidden)
		return error_set(err, ERR_MOUNT_REFUSED,
				 "%s lies in %s, which a jail must never see; move one of them",
				 source, hidden);
	if (path_is_within(plan->workdir, target))
		return !S_ISDIR(status.st_mode) || add_around_workdir(plan, root, target, err);
	if (S_ISLNK(status.st_mode) && readlink(source, link, sizeof(link) - 1) > 0) {
		add_step(plan, LAYOUT_LINK, link, target);
	} else if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) {
		add_step(plan, LAYOUT_BIND, source, target);
		make_own_folders(plan, source);
		add_masks(plan, &plan->hidden, source, target);
		add_masks(plan, &plan->homes, source, target);
	}
	return true;
}

static bool add_entries(struct plan *plan, const char *root, const char *folder,
			const char *const *names, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++) {
		OWNED(str) char *target = string_format("%s/%s", folder, names[i]);

		if (!add_entry(plan, root, target, err))
			return false;
	}
	return true;
}

/* The folder as a whole would cover the workspace. */
static bool add_around_workdir(struct plan *plan, const char *root, const char *folder,
			       struct error *err)
{
	OWNED(str) char *source = string_format("%s%s", root, folder);
	OWNED(names) struct names present = { 0 };

	return file_list(AT_FDCWD, source, &present, err) &&
	       add_entries(plan, root, folder, ITEMS(present), err);
}

static bool is_real_folder(const char *root, const char *name)
{
	OWNED(str) char *path = string_format("%s/%s", root, name);
	struct stat status;

	return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool add_image_extras(struct plan *plan, const char *root, struct error *err)
{
	OWNED(str) char *etc = path_join(root, "etc");
	OWNED(names) struct names present = { 0 };
	OWNED(names) struct names wanted = { 0 };

	if (is_real_folder(root, "etc") && !file_list(AT_FDCWD, etc, &present, err))
		return false;
	for (size_t i = 0; i < present.count; i++)
		for (size_t j = 0; j < COUNT_OF(image_settings); j++)
			if (string_starts(present.items[i], image_settings[j]))
				names_add(&wanted, string_copy(present.items[i]));
	return add_entries(plan, root, "/etc", ITEMS(wanted), err) &&
	       add_entry(plan, root, "/opt", err);
}

static bool add_host_languages(struct plan *plan, struct error *err)
{
	OWNED(names) struct names present = { 0 };
	struct error ignored;

	if (!is_real_folder("", "etc") || !file_list(AT_FDCWD, "/etc", &present, &ignored))
		return true;
	for (size_t i = 0; i < present.count; i++) {
		if (string_starts(present.items[i], "python3."))
			names_add(&plan->pythons,
				  string_format("/etc/%s/sitecustomize.py", present.items[i]));
		if (!string_starts(present.items[i], "java-") ||
		    !is_real_folder("/etc", present.items[i]))
			continue;

		OWNED(str) char *folder = path_join("/etc", present.items[i]);

		if (!add_entries(plan, "", folder, TABLE(java_settings), err))
			return false;
	}
	return true;
}

/* An image whose root is the host's would bring the host's /opt and settings along. */
bool plan_find_root(const char *image, char **root, struct error *err)
{
	OWNED(str) char *folder = path_resolve(image);

	*root = is_real_folder(folder, "rootfs") ? path_join(folder, "rootfs") : MOVE(folder, NULL);
	if (string_is(*root, "/"))
		return error_set(
			err, ERR_MOUNT_REFUSED,
			"the host's root is not an image; name none to get the host's /usr");
	if (!is_real_folder(*root, "usr"))
		return error_set(
			err, ERR_BAD_IMAGE_ROOT,
			"%s has no folder rootfs/usr or usr; make it with 'agent-cage image'",
			image);
	return true;
}

static bool add_system(struct plan *plan, const char *image, struct error *err)
{
	OWNED(str) char *found = NULL;

	if (image && !plan_find_root(image, &found, err))
		return false;

	const char *root = found ?: "";
	bool has_etc = is_real_folder(root, "etc"); /* a link there would be followed */

	for (size_t i = 0; i < layout_row_count; i++) {
		const struct layout_row *row = &layout_rows[i];

		if (row->kind == LAYOUT_SYSTEM && (has_etc || !path_is_within(row->path, "/etc")) &&
		    !add_entry(plan, root, row->path, err))
			return false;
	}
	return image ? add_image_extras(plan, root, err) : add_host_languages(plan, err);
}

static const char *system_place_of(const char *path)
{
	return path_is_within(path, REMOVABLE_DISKS) ? NULL
						     : first_holding(path, TABLE(system_places));
}

/* The path of the layout that a mount at `target` would cover or change, or NULL. */
static const char *reserved_path_at(const struct plan *plan, const char *target)
{
	for (size_t i = 0; i < layout_row_count; i++) {
		const struct layout_row *row = &layout_rows[i];
		const char *path = row->kind == LAYOUT_WORKSPACE ? plan->workdir : row->path;
		bool covers = path_is_within(path, target);
		bool lies_in = path_is_within(target, path);

		if ((covers && row->reserve != RESERVE_NOTHING) ||
		    (lies_in && row->reserve == RESERVE_TREE))
			return path;
	}
	return NULL;
}

char *plan_target_of(const struct jail_mount *mount, const char *workdir)
{
	const char *place = jail_mount_in_workspace(mount, workdir);

	if (place)
		return path_join(workdir, place);
	return mount->target ? string_copy(mount->target) : path_resolve(mount->source);
}

static bool add_mount(struct plan *plan, const struct jail_mount *mount, struct error *err)
{
	OWNED(str) char *source = path_resolve(mount->source);
	const char *place = jail_mount_in_workspace(mount, plan->workdir);
	OWNED(str) char *target = plan_target_of(mount, plan->workdir);
	const char *exposed = first_held(source, ITEMS(plan->homes)) ?:
			      first_held(source, ITEMS(plan->hidden)) ?:
			      first_holding(source, ITEMS(plan->hidden)) ?:
			      first_held(source, TABLE(host_places)) ?:
			      system_place_of(source);
	struct stat status;

	if (exposed)
		return error_set(err, ERR_MOUNT_REFUSED,
				 "mounting %s would expose %s; mount a narrower folder",
				 mount->source, exposed);
	if (stat(source, &status) < 0)
		return error_set(err, ERR_BAD_MOUNT, "cannot mount %s: %m", mount->source);
	if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
		return error_set(
			err, ERR_MOUNT_REFUSED,
			"%s is a socket, pipe or device; only files and folders are mounted",
			mount->source);
	if (target[0] != '/' || !tree_path_is_valid(target + 1) || strlen(target) >= PATH_MAX)
		return error_set(
			err, ERR_BAD_MOUNT,
			"the target '%.200s' must be a path with no '.', '..' or final '/'",
			target);

	const char *taken = place ? NULL : reserved_path_at(plan, target);

	if (taken)
		return error_set(
			err, ERR_BAD_MOUNT,
			"a mount at %s would change the jail's own %s; choose another target",
			target, taken);
	add_step(plan, LAYOUT_BIND, source, target);
	return true;
}

/* Unless the operator mounts something there. */
static void add_setting(struct plan *plan, const char *source, const char *target)
{
	if (layout_paths_meet(target, plan->workdir))
		return;
	for (size_t i = 0; i < plan->targets.count; i++)
		if (layout_paths_meet(target, plan->targets.items[i]))
			return;
	add_step(plan, LAYOUT_LINK, source, target);
}

/* What the broker writes under /cage/etc shows in /etc. */
static void add_settings(struct plan *plan, const struct jail_spec *spec)
{
	bool has_bundle = false;

	for (size_t i = 0; spec->cage_files && i < spec->cage_files->count; i++) {
		const struct tree_entry *entry = &spec->cage_files->entries[i];
		OWNED(str) char *source = path_join(JAIL_CAGE, entry->path);
		const char *target = source + strlen(JAIL_CAGE);

		if (entry->kind == TREE_FILE && string_starts(target, "/etc/"))
			add_setting(plan, source, target);
		has_bundle |= string_is(target, AUTHORITIES);
	}
	for (size_t i = 0; i < plan->pythons.count; i++)
		add_setting(plan, JAIL_PYTHON_SETTINGS, plan->pythons.items[i]);
	if (spec->var_tmp)
		add_setting(plan, JAIL_TMP, "/var/tmp");
	if (!has_bundle)
		add_setting(plan, PUBLIC_AUTHORITY, AUTHORITIES);
}

/* A root that has served as a chroot may still have the host's folders mounted in it. */
static bool check_holds_no_mount(const char *folder, struct error *err)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;

	if (!table)
		return error_set(err, ERR_JAIL_SETUP_FAILED, "cannot list the host's mounts: %m");
	while ((mount = getmntent(table)) &&
	       (!path_is_within(mount->mnt_dir, folder) || string_is(mount->mnt_dir, folder)))
		continue;
	if (mount)
		error_fill(err, ERR_MOUNT_REFUSED,
			   "%s is a mount within the image, and would be shown with it; unmount it",
			   mount->mnt_dir);
	(void)endmntent(table);
	return !mount;
}

static bool add_for_guest(struct plan *plan, const struct outer_jail *outer, struct error *err)
{
	add_step(plan, LAYOUT_BIND, outer->runsc, RUNSC_PROGRAM);
	add_step(plan, LAYOUT_BIND, outer->guest_program, RUNSC_GUEST_PROGRAM);
	if (!outer->image)
		return true;

	const char *exposed = first_held(outer->image, TABLE(host_places))
				      ?: first_held(outer->image, ITEMS(plan->homes));

	if (exposed)
		return error_set(err, ERR_MOUNT_REFUSED,
				 "the image %s holds %s, and root would get all of it",
				 outer->image, exposed);
	if (!check_holds_no_mount(outer->image, err))
		return false;
	add_step(plan, LAYOUT_BIND, outer->image, RUNSC_IMAGE);
	make_own_folders(plan, outer->image);
	add_masks(plan, &plan->hidden, outer->image, RUNSC_IMAGE);
	return true;
}

bool plan_check_copy(const struct jail_spec *spec, const char *root, const char *folder,
		     struct error *err)
{
	OWNED(plan) struct plan plan = { 0 };

	list_hidden(&plan, spec);

	const char *exposed = first_held(root, ITEMS(plan.homes)) ?:
			      first_held(folder, ITEMS(plan.hidden)) ?:
			      first_holding(folder, ITEMS(plan.hidden));

	if (!exposed)
		return check_holds_no_mount(folder, err);
	return error_set(err, ERR_MOUNT_REFUSED,
			 "copying %s could expose %s, which a jail must never see; "
			 "move one of them",
			 folder, exposed);
}

bool plan_root(const struct jail_spec *spec, const struct outer_jail *outer, struct buffer *steps,
	       struct error *err)
{
	OWNED(plan) struct plan plan = { .steps = steps, .workdir = jail_spec_workdir(spec) };

	if (spec->mount_count > MAX_MOUNTS)
		return error_set(err, ERR_BAD_MOUNT, "more than %d mounts", MAX_MOUNTS);
	list_hidden(&plan, spec);
	if (!add_system(&plan, spec->image, err))
		return false;
	if (spec->layer) /* first, or it would cover the mounts in the workspace */
		add_step(&plan, LAYOUT_LAYER, spec->layer, plan.workdir);
	for (size_t i = 0; i < spec->mount_count; i++)
		if (!add_mount(&plan, &spec->mounts[i], err))
			return false;
	add_settings(&plan, spec);
	if (outer->runsc && !add_for_guest(&plan, outer, err))
		return false;
	if (plan.targets.count > WIRE_MAX_STEPS)
		return error_set(err, ERR_BAD_MOUNT, "the root would have more than %d parts",
				 WIRE_MAX_STEPS);
	return true;
}
