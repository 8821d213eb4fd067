#include "broker/internet/fetch_clients.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/spawn.h"
#include "broker/agent/interpreter.h"
#include "broker/agent/registry.h"
#include "world/internet/packages/pins.h"

/* This machine's processor, as npm names it. */
#if defined(__x86_64__)
#define NPM_CPU "x64"
#else
#define NPM_CPU "arm64"
#endif

#define NPM_HOOK "registry-only.cjs"

/* pip has no option for this. Every requirement that it would follow becomes one of these. */
static const char pip_hook[] =
	"import pip._internal.commands.download\n"
	"from pip._internal.req.req_install import InstallRequirement as Wanted\n"
	"def registry_only(self, req, *args, make=Wanted.__init__, **named):\n"
	"    if getattr(req, 'url', None):\n"
	"        raise SystemExit('agent-cage follows no URL, and %a is given by one' % req.name)\n"
	"    make(self, req, *args, **named)\n"
	"Wanted.__init__ = registry_only\n";

/*
 * Nor have most versions of npm. They ask pacote about every dependency, and have it unpack those
 * that bring a lock file or a bundle, from an address that another's lock file may have given.
 */
static const char npm_hook[] =
	"const Module = require('module'), load = Module._load, published = new Set()\n"
	"Module._load = function (name) {\n"
	"  const loaded = load.apply(this, arguments)\n"
	"  if (name !== 'pacote') return loaded\n"
	"  const manifest = async (spec, options) => {\n"
	"    if (!spec.registry)\n"
	"      throw new Error(`agent-cage follows no URL or path, and ${spec.name} is one`)\n"
	"    const found = await loaded.manifest(spec, options)\n"
	"    published.add(found._resolved)\n"
	"    return found\n"
	"  }\n"
	"  const extract = async (source, ...rest) => {\n"
	"    if (published.has(source)) return loaded.extract(source, ...rest)\n"
	"    throw new Error('agent-cage follows no URL or path, and a package brought one')\n"
	"  }\n"
	"  return { ...loaded, manifest, extract }\n"
	"}\n";

/* What a registry says of a version, as far as npm's lock file keeps it. */
static const char *const npm_metadata[] = {
	"dependencies",
	"optionalDependencies",
	"peerDependencies",
	"peerDependenciesMeta",
	"bundleDependencies",
	"bin",
	"engines",
	"os",
	"cpu",
	"libc",
	"hasInstallScript",
	"deprecated",
	"license",
};

/* Takes ownership of `metadata`, which may be NULL. */
static void add_pin(json_t *pins, const struct package *package, json_t *metadata)
{
	json_t *pin = json_object();

	json_set_text(pin, "name", package->name);
	json_set_text(pin, "version", package->version);
	json_set_text(pin, "file", package->file);
	json_put(pin, "metadata", metadata);
	json_push(pins, pin);
}

static bool write_file(const char *folder, const char *name, const char *text, struct error *err)
{
	OWNED(str) char *path = path_join(folder, name);

	return file_create(AT_FDCWD, path, 0644, text, strlen(text), err);
}

static bool run_pip(const char *folder, const json_t *host, const char *entry, const char *option,
		    struct error *err)
{
	const char *version = json_get_text(host, "python");
	OWNED(str) char *target = version ? string_format("--python-version=%s", version) : NULL;
	OWNED(str) char *script = string_format("%s%s", pip_hook, registry_confined_pip);
	OWNED(json) json_t *python = NULL;

	if (!interpreter_find(&interpreter_python, NULL, &python, err))
		return false;

	/* clang-format off */
	const char *const argv[] = {
		json_get_text(python, "host"), "-Bc", script, ".", FETCH_DOWNLOADS, "download",
		"--only-binary=:all:", "--no-cache-dir", "--no-input",
		"--disable-pip-version-check", "--dest", FETCH_DOWNLOADS, entry,
		target ?: option, target ? option : NULL, NULL,
	};
	/* clang-format on */

	return registry_run(argv, folder, "pip", err);
}

static bool resolve_with_pip(const char *folder, const json_t *host, const struct package *wanted,
			     json_t *pins, struct error *err)
{
	OWNED(str)
	char *entry = string_format("%s%s%s", wanted->name,
				    wanted->version ? "==" : ">=", wanted->version ?: "0");
	OWNED(str) char *downloads = path_join(folder, FETCH_DOWNLOADS);
	OWNED(names) struct names files = { 0 };

	if (!run_pip(folder, host, entry, NULL, err) ||
	    !file_list(AT_FDCWD, downloads, &files, err))
		return false;
	for (size_t i = 0; i < files.count; i++) {
		OWNED(package) struct package package = { 0 };

		package_describe_wheel(&package, files.items[i]);
		add_pin(pins, &package, NULL);
	}
	return true;
}

static bool download_with_pip(const char *folder, const json_t *host, const char *entry,
			      struct error *err)
{
	return run_pip(folder, host, entry, "--no-deps", err);
}

/* A list names what a package runs on or, with "!", what it does not. */
static bool runs_on(const json_t *package, const char *key, const char *ours)
{
	const json_t *list = json_object_get(package, key);
	const char *first = json_string_value(json_array_get(list, 0));

	return !first || first[0] == '!' || json_list_has(list, ours);
}

/* npm plans for every platform at once. */
static bool is_needed(const json_t *package)
{
	if (json_get_bool(package, "inBundle", false) || json_get_bool(package, "link", false))
		return false;
	return !json_get_bool(package, "optional", false) ||
	       (runs_on(package, "os", "linux") && runs_on(package, "cpu", NPM_CPU));
}

static void add_npm_pin(json_t *pins, const char *place, const json_t *planned)
{
	OWNED(package) struct package package = { 0 };
	json_t *metadata = json_object();

	for (const char *inner; (inner = strstr(place, "node_modules/"));)
		place = inner + strlen("node_modules/");
	package_describe_tarball(&package, json_get_text_or(planned, "name", place),
				 json_get_text_or(planned, "version", ""));
	for (size_t i = 0; i < COUNT_OF(npm_metadata); i++)
		json_put(metadata, npm_metadata[i],
			 json_incref(json_object_get(planned, npm_metadata[i])));
	add_pin(pins, &package, metadata);
}

static bool plan_with_npm(const char *folder, const struct package *wanted, json_t **lock,
			  struct error *err)
{
	OWNED(str)
	char *project = string_format("{\"dependencies\": {\"%s\": \"%s\"}}", wanted->name,
				      wanted->version);
	OWNED(str)
	char *hooked = string_format("NODE_OPTIONS=%s --require=./" NPM_HOOK,
				     getenv("NODE_OPTIONS") ?: "");
	OWNED(str) char *path = path_join(folder, "package-lock.json");
	/* Its list of requests would show a token that is a part of the registry's address. */
	const char *const argv[] = { "env",
				     hooked,
				     "npm",
				     "install",
				     REGISTRY_NPM_OPTIONS,
				     "--package-lock-only",
				     "--save",
				     "--loglevel=error",
				     NULL };

	return write_file(folder, "package.json", project, err) &&
	       write_file(folder, NPM_HOOK, npm_hook, err) &&
	       registry_run(argv, folder, "npm", err) &&
	       registry_take_npm_lock(AT_FDCWD, path, lock, err);
}

static bool pack_with_npm(const char *folder, const char *const *entries, size_t count,
			  struct error *err)
{
	static const char *const start[] = { "npm",
					     "pack",
					     REGISTRY_NPM_OPTIONS,
					     "--loglevel=error",
					     "--dry-run=false",
					     "--pack-destination",
					     FETCH_DOWNLOADS };
	OWNED(memory) const char **argv = memory_new(COUNT_OF(start) + count + 1, sizeof(*argv));

	memcpy(argv, start, sizeof(start));
	memcpy(argv + COUNT_OF(start), entries, count * sizeof(*argv));
	return registry_run(argv, folder, "npm", err);
}

/* npm is slow to start. It gives @a/b and a-b one file name, so the second is left for later. */
static bool pack_all(const char *folder, const json_t *pins, struct error *err)
{
	OWNED(json) json_t *files = json_object();
	OWNED(names) struct names entries = { 0 };
	const char *theirs;
	json_t *ours;

	for (size_t i = 0; i < json_array_size(pins); i++) {
		const json_t *pin = json_array_get(pins, i);
		const char *name = json_get_text(pin, "name"),
			   *version = json_get_text(pin, "version");
		OWNED(str)
		char *file = string_format("%s-%s.tgz", name + (name[0] == '@'), version);

		if (strchr(file, '/'))
			*strchr(file, '/') = '-';
		if (json_object_get(files, file) || !pins_is_plain(&package_npm, pin))
			continue;
		json_set_text(files, file, json_get_text(pin, "file"));
		names_add(&entries, string_format("%s@%s", name, version));
	}
	if (entries.count &&
	    !pack_with_npm(folder, (const char *const *)entries.items, entries.count, err))
		return false;
	json_object_foreach (files, theirs, ours) {
		OWNED(str) char *from = string_format("%s/" FETCH_DOWNLOADS "/%s", folder, theirs);
		OWNED(str)
		char *to =
			string_format("%s/" FETCH_DOWNLOADS "/%s", folder, json_string_value(ours));

		(void)rename(from, to);
	}
	return true;
}

static bool resolve_with_npm(const char *folder, const json_t *host, const struct package *wanted,
			     json_t *pins, struct error *err)
{
	(void)host;
	OWNED(str) char *top = path_join("node_modules", wanted->name);
	OWNED(json) json_t *lock = NULL;
	const char *place;
	json_t *planned;

	if (!plan_with_npm(folder, wanted, &lock, err))
		return false;

	json_t *plan = json_object_get(lock, "packages");
	const char *version = json_get_text_or(json_object_get(plan, top), "version", "nothing");

	/* npm takes 1.2 for the newest 1.2.x. */
	if (!string_is(version, wanted->version))
		return error_set(err, ERR_FETCH_FAILED, "npm gave %.80s; name one exact version",
				 version);
	json_object_foreach (plan, place, planned)
		if (place[0] && is_needed(planned))
			add_npm_pin(pins, place, planned);
	return pack_all(folder, pins, err);
}

static bool download_with_npm(const char *folder, const json_t *host, const char *entry,
			      struct error *err)
{
	(void)host;
	/* With no project here, npm would look for one, and its settings, in the folders above. */
	return write_file(folder, "package.json", "{}", err) &&
	       pack_with_npm(folder, &entry, 1, err);
}

/* Only the package itself: what it depends on is mostly the system, which a jail has. */
static bool resolve_with_apt(const char *folder, const json_t *host, const struct package *wanted,
			     json_t *pins, struct error *err)
{
	(void)host;
	OWNED(str) char *entry = string_format("%s=%s", wanted->name, wanted->version);
	const struct spawn spawn = {
		.argv = (const char *const[]){ "env", "LC_ALL=C", "apt-cache", "show", entry,
					       NULL },
		.env = spawn_our_env(),
		.fds = (const int[]){ -1, -1, STDERR_FILENO },
		.fd_count = 3,
		.folder = folder,
	};
	OWNED(buffer) struct buffer shown = { 0 }, control = { 0 };
	OWNED(package) struct package package = { 0 };
	int status;

	if (!spawn_capture(&spawn, MIB, &shown, &status, err))
		return false;
	package_add_control(&control, buffer_text(&shown));
	package_describe_deb(&package, buffer_text(&control));
	/* To apt, a name that it does not know is a pattern. */
	if (!string_is(package.name, wanted->name) || !string_is(package.version, wanted->version))
		return error_set(err, ERR_FETCH_FAILED,
				 "apt does not know it; after 'apt-get update', 'apt-cache policy "
				 "%s' lists its versions",
				 wanted->name);
	add_pin(pins, &package, json_from_text(control.data));
	return true;
}

static bool download_with_apt(const char *folder, const json_t *host, const char *entry,
			      struct error *err)
{
	(void)host;
	OWNED(str) char *downloads = path_join(folder, FETCH_DOWNLOADS);

	return registry_run((const char *const[]){ "apt-get", "download", entry, NULL }, downloads,
			    "apt-get", err);
}

const struct fetch_client fetch_clients[] = {
	{ &package_pypi, resolve_with_pip, download_with_pip },
	{ &package_npm, resolve_with_npm, download_with_npm },
	{ &package_apt, resolve_with_apt, download_with_apt },
	{ 0 },
};
