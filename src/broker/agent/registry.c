#include "broker/agent/registry.h"

#include <signal.h>
#include <string.h>

#include "base/spawn.h"
#include "broker/agent/installed.h"
#include "broker/agent/interpreter.h"
#include "broker/agent/npm_lock.h"

#define NPM_LOCK "package-lock.json"
#define NPM_RECEIPT "node_modules/.package-lock.json"
#define NPM_LOCK_LIMIT (64 * MIB)
#define PIP_SCRATCH "tmp"

const char registry_confined_pip[] =
	"import os, runpy, sys, tempfile\n"
	"ours = [os.path.realpath(sys.argv.pop(1)) for _ in range(2)]\n"
	"tempfile.tempdir = ours[0]\n"
	"os.environ.update(PIP_REQUIRE_VIRTUALENV='0', PIP_REQUIRE_VENV='0', PIP_DRY_RUN='0',\n"
	"                  PIP_NO_DEPS='0', PIP_NO_DEPENDENCIES='0')\n"
	"def changed(event, args):\n"
	"    if event == 'open':\n"
	"        return args[:1] if args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) else ()\n"
	"    if event in ('os.chmod', 'os.mkdir', 'os.remove', 'os.rmdir', 'os.utime'):\n"
	"        return args[:1] if args[-1] == -1 else ()\n"
	"    return args[:2] if event == 'os.rename' else ()\n"
	"def is_ours(path):\n"
	"    path = os.path.realpath(os.fsdecode(path)) + '/'\n"
	"    return any(path.startswith(one + '/') for one in (*ours, os.devnull))\n"
	"def refuse(event, args):\n"
	"    if event in ('subprocess.Popen', 'os.system', 'os.exec', 'os.posix_spawn',\n"
	"                 'os.symlink', 'os.link'):\n"
	"        raise PermissionError('agent-cage installs only wheels, and builds nothing')\n"
	"    for path in changed(event, args):\n"
	"        if not isinstance(path, int) and not is_ours(path):\n"
	"            raise PermissionError('agent-cage does not let pip change %r' % path)\n"
	"sys.addaudithook(refuse)\n"
	"runpy.run_module('pip', run_name='__main__', alter_sys=True)\n";

/* The jail cannot keep bytecode. This form of it is the same whenever and wherever it is made. */
static const char compile_all[] =
	"import compileall, py_compile, re, sys\n"
	"print('Compiling its Python files', flush=True)\n"
	"compileall.compile_dir(sys.argv[1], ddir=sys.argv[2], quiet=2, workers=0,\n"
	"    rx=re.compile('/tests/'), "
	"invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)\n";

bool registry_run(const char *const *argv, const char *folder, const char *title, struct error *err)
{
	const struct spawn spawn = {
		.argv = argv,
		.env = spawn_our_env(),
		.fds = (const int[]){ -1, STDERR_FILENO, STDERR_FILENO },
		.fd_count = 3,
		.folder = folder,
		.death_signal = SIGKILL,
	};
	pid_t pid;

	if (!spawn_start(&spawn, &pid, err)) {
		const struct error cause = *err;

		return error_set(err, ERR_AGENT_RUNTIME_MISSING, "it needs %s on PATH (%.300s)",
				 title, cause.message);
	}

	int status = spawn_wait(pid);

	return status == 0 ||
	       error_set(err, ERR_AGENT_INSTALL_FAILED,
			 "%s exited with status %d; its own words are above", title, status);
}

static bool write_text(int dir, const char *path, const char *text, struct error *err)
{
	return file_create(dir, path, 0644, text, strlen(text), err);
}

/* From each package's name to its version. */
static json_t *list_pins(const json_t *package)
{
	json_t *pins = json_object();

	(void)json_object_update(pins, json_object_get(package, "with"));
	json_set_text(pins, json_get_text(package, "name"), json_get_text(package, "version"));
	return pins;
}

/* npm takes 1.2 for the newest 1.2.x. */
static bool check_npm_version(int dir, const char *name, const char *version, struct error *err)
{
	OWNED(str) char *path = string_format("node_modules/%s/package.json", name);
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *manifest = NULL;

	if (!file_read(dir, path, MIB, &text, err) ||
	    !json_parse_foreign(buffer_text(&text), text.length, &manifest, err))
		return false;
	return string_is(json_get_text(manifest, "version"), version) ||
	       error_set(err, ERR_AGENT_INSTALL_FAILED,
			 "npm gave %s %.80s for %s; name one exact version", name,
			 json_get_text_or(manifest, "version", "?"), version);
}

static bool refuse_source(const char *name, struct error *err)
{
	return error_set(err, ERR_AGENT_INSTALL_FAILED,
			 "it depends on %.200s, which does not come from the registry", name);
}

bool registry_take_npm_lock(int dir, const char *path, json_t **lock, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (!file_read(dir, path, NPM_LOCK_LIMIT, &text, err) ||
	    !json_parse_foreign(buffer_text(&text), text.length, lock, err))
		return false;
	file_remove_all(dir, path);

	const char *foreign = npm_lock_find_foreign(*lock);

	return !foreign || refuse_source(foreign, err);
}

/*
 * A dependency may be a path on this host, which npm would unpack for the jail, or link to and make
 * executable. So we first ask npm only what it would install, and leave that in the lock file.
 */
static bool plan_with_npm(const char *folder, int dir, struct error *err)
{
	static const char *const resolve[] = {
		"npm", "install", REGISTRY_NPM_OPTIONS, "--package-lock-only", "--save", NULL
	};
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *lock = NULL;

	if (!registry_run(resolve, folder, "npm", err) ||
	    !registry_take_npm_lock(dir, NPM_LOCK, &lock, err))
		return false;
	npm_lock_close(lock);
	json_add_compact(&text, lock);
	return write_text(dir, NPM_LOCK, text.data, err);
}

/*
 * `npm install` would resolve again, and a server need not answer the same twice. Versions of
 * npm differ in what they add to a plan, so what it did is checked too.
 */
static bool install_npm_plan(const char *folder, int dir, struct error *err)
{
	static const char *const install[] = { "npm", "ci", REGISTRY_NPM_OPTIONS,
					       "--prefer-offline", NULL };
	OWNED(json) json_t *receipt = NULL;

	if (!registry_run(install, folder, "npm", err))
		return false;
	file_remove_all(dir, NPM_LOCK);
	return !file_exists(dir, NPM_RECEIPT) ||
	       registry_take_npm_lock(dir, NPM_RECEIPT, &receipt, err);
}

static bool fetch_with_npm(json_t *pins, const char *folder, int dir, struct error *err)
{
	OWNED(json) json_t *project = json_pack("{s:b, s:O}", "private", 1, "dependencies", pins);
	OWNED(buffer) struct buffer text = { 0 };
	const char *name;
	json_t *version;

	json_add_compact(&text, project);
	if (!write_text(dir, "package.json", text.data, err) || !plan_with_npm(folder, dir, err) ||
	    !install_npm_plan(folder, dir, err))
		return false;
	json_object_foreach (pins, name, version)
		if (!check_npm_version(dir, name, json_string_value(version), err))
			return false;
	return true;
}

static bool run_pip(const char *python, const char *folder, int dir, const char *site,
		    struct error *err)
{
	/* clang-format off */
	const char *const install[] = {
		python, "-Bc", registry_confined_pip, PIP_SCRATCH, site, "install", "--only-binary=:all:",
		"--no-compile", "--no-cache-dir", "--no-user", "--prefix=", "--no-input",
		"--disable-pip-version-check", "--no-warn-conflicts", "--target", site,
		"--requirement", "requirements.txt", NULL,
	};
	/* clang-format on */
	OWNED(names) struct names installed = { 0 };

	if (!file_make_folders(dir, PIP_SCRATCH, 0700, err) ||
	    !file_make_folders(dir, site, 0755, err) ||
	    !registry_run(install, folder, "pip", err) || !file_list(dir, site, &installed, err))
		return false;
	file_remove_all(dir, PIP_SCRATCH);
	/* pip marks what it took from a URL, which may be that of a file on this host. */
	for (size_t i = 0; i < installed.count; i++) {
		OWNED(str)
		char *mark = string_format("%s/%s/direct_url.json", site, installed.items[i]);

		if (string_ends(installed.items[i], ".dist-info") && file_exists(dir, mark))
			return refuse_source(installed.items[i], err);
	}
	return true;
}

/* Makes a virtual environment, whose own Python never runs here: it would run the .pth files. */
static bool fetch_with_pip(json_t *pins, const char *folder, int dir, const json_t *runtime,
			   struct error *err)
{
	const char *python = json_get_text(runtime, "host"), *name;
	const char *version = json_get_text(runtime, "version");
	const char *patch = strrchr(version, '.') ?: version;
	OWNED(str)
	char *site = string_format("lib/python%.*s/site-packages", (int)(patch - version), version);
	OWNED(str) char *site_in_jail = path_join(INSTALLED_IN_JAIL, site);
	OWNED(str) char *home = path_folder(json_get_text(runtime, "program"));
	OWNED(str)
	char *settings = string_format("home = %s\ninclude-system-site-packages = false\n", home);
	OWNED(buffer) struct buffer wanted = { 0 };
	json_t *pin;

	json_object_foreach (pins, name, pin)
		buffer_printf(&wanted, "%s==%s\n", name, json_string_value(pin));

	const char *const compile[] = { python, "-IWignore",  "-c", compile_all,
					site,	site_in_jail, NULL };

	return write_text(dir, "requirements.txt", buffer_text(&wanted), err) &&
	       run_pip(python, folder, dir, site, err) &&
	       registry_run(compile, folder, "Python", err) &&
	       write_text(dir, "pyvenv.cfg", settings, err) &&
	       /* Fedora's Python looks for compiled packages there. */
	       (symlinkat("lib", dir, "lib64") == 0 ||
		error_set(err, ERR_IO, "cannot write in %s: %m", folder));
}

static bool link_runtime(int dir, const json_t *runtime, struct error *err)
{
	OWNED(str) char *link = path_join("bin", json_get_text(runtime, "name"));

	return file_make_folders(dir, "bin", 0755, err) &&
	       (symlinkat(json_get_text(runtime, "program"), dir, link) == 0 ||
		error_set(err, ERR_IO, "cannot make the link %s: %m", link));
}

bool registry_fetch(const struct preset *preset, const char *folder, json_t **runtime,
		    struct error *err)
{
	const json_t *wanted = json_object_get(preset->package, "runtime");
	bool is_pip = string_is(json_get_text(preset->package, "registry"), "pip");
	OWNED(fd) int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	OWNED(json) json_t *pins = list_pins(preset->package);

	if (dir < 0)
		return error_set(err, ERR_IO, "cannot open %s: %m", folder);
	if ((is_pip || wanted) &&
	    !interpreter_find(is_pip ? &interpreter_python : &interpreter_node, wanted, runtime,
			      err))
		return false;
	return (is_pip ? fetch_with_pip(pins, folder, dir, *runtime, err)
		       : fetch_with_npm(pins, folder, dir, err)) &&
	       (!*runtime || link_runtime(dir, *runtime, err));
}
