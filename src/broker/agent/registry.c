#include "broker/agent/registry.h"

#include <signal.h>
#include <string.h>

#include "base/spawn.h"
#include "broker/agent/installed.h"
#include "broker/agent/interpreter.h"

/*
 * --ignore-scripts alone still lets npm prepare a dependency that is a git repository or a folder.
 * So it is also left with no git and no shell.
 */
static const char *const npm_install[] = {
	"npm",
	"install",
	"--workspaces=false",
	"--ignore-scripts",
	"--git=/bin/false",
	"--script-shell=/bin/false",
	"--global=false",
	"--include=optional",
	"--install-strategy=hoisted",
	"--umask=022",
	"--no-package-lock",
	"--no-audit",
	"--no-fund",
	"--no-update-notifier",
	"--loglevel=http",
	NULL,
};

/*
 * --only-binary alone still lets pip build a dependency that is given by URL. A build needs another
 * process, so pip is allowed to start none.
 */
static const char pip_without_builds[] =
	"import runpy, sys\n"
	"def refuse(event, _):\n"
	"    if event in ('subprocess.Popen', 'os.system', 'os.exec', 'os.posix_spawn'):\n"
	"        raise PermissionError('agent-cage installs only wheels, and builds nothing')\n"
	"sys.addaudithook(refuse)\n"
	"runpy.run_module('pip', run_name='__main__', alter_sys=True)\n";

/* The jail cannot keep bytecode. This form of it is the same whenever and wherever it is made. */
static const char compile_all[] =
	"import compileall, py_compile, re, sys\n"
	"print('Compiling its Python files', flush=True)\n"
	"compileall.compile_dir(sys.argv[1], ddir=sys.argv[2], quiet=2, workers=0,\n"
	"    rx=re.compile('/tests/'), "
	"invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)\n";

static bool run_step(const char *const *argv, const char *folder, const char *title,
		     struct error *err)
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

	if (!spawn_start(&spawn, &pid, err))
		return error_set(err, ERR_AGENT_RUNTIME_MISSING,
				 "it needs %s, which is not on PATH", title);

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

static bool fetch_with_npm(json_t *pins, const char *folder, int dir, struct error *err)
{
	OWNED(json) json_t *project = json_pack("{s:b, s:O}", "private", 1, "dependencies", pins);
	OWNED(buffer) struct buffer text = { 0 };
	const char *name;
	json_t *version;

	json_add_compact(&text, project);
	if (!write_text(dir, "package.json", text.data, err) ||
	    !run_step(npm_install, folder, "npm", err))
		return false;
	/* It holds the registry's address, which may hold a password. */
	file_remove_all(dir, "node_modules/.package-lock.json");
	json_object_foreach (pins, name, version)
		if (!check_npm_version(dir, name, json_string_value(version), err))
			return false;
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

	/* clang-format off */
	const char *const install[] = {
		python, "-c", pip_without_builds, "install", "--only-binary=:all:", "--no-compile",
		"--no-user", "--no-input", "--disable-pip-version-check", "--no-warn-conflicts",
		"--target", site, "--requirement", "requirements.txt", NULL,
	};
	/* clang-format on */
	const char *const compile[] = { python, "-IWignore",  "-c", compile_all,
					site,	site_in_jail, NULL };

	return write_text(dir, "requirements.txt", buffer_text(&wanted), err) &&
	       run_step(install, folder, "pip", err) && run_step(compile, folder, "Python", err) &&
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
