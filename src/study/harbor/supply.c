#include "study/harbor/supply.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/spawn.h"
#include "base/units.h"
#include "cage/files.h"
#include "cage/image/image.h"

#define APT_HOST "deb.debian.org"
#define PYPI_HOST "pypi.org"
#define NPM_HOST "registry.npmjs.org"
#define UV_HOST "astral.sh"
#define UV_SITE "sites/" UV_HOST
#define PLAN_SIZE_LIMIT (16 * MIB)
#define STATUS_FD 3

/* It leaves what scripts expect of the real one: uv, uvx and env in ~/.local/bin. */
static const char installer[] =
	"set -e\n"
	"folder=${UV_INSTALL_DIR:-$HOME/.local/bin}\n"
	"mkdir -p \"$folder\"\n"
	"python3 -I -c '\n"
	"import io, os, re, sys, urllib.parse, urllib.request, zipfile\n"
	"folder, wanted = sys.argv[1:]\n"
	"index = \"https://" PYPI_HOST "/simple/uv/\"\n"
	"page = urllib.request.urlopen(index).read().decode()\n"
	"links = {v: link for link, v in re.findall(r\"href=.([^#]*?uv-([0-9.]+)-[^#]*)\", page)}\n"
	"newest = max(links, key=lambda v: [int(n) for n in v.split(\".\")])\n"
	"url = urllib.parse.urljoin(index, links[wanted or newest])\n"
	"wheel = zipfile.ZipFile(io.BytesIO(urllib.request.urlopen(url).read()))\n"
	"for name in wheel.namelist():\n"
	"    if re.search(\"/scripts/uvx?$\", name):\n"
	"        path = os.path.join(folder, os.path.basename(name))\n"
	"        with open(path + \".new\", \"wb\") as file:\n"
	"            file.write(wheel.read(name))\n"
	"        os.chmod(path + \".new\", 0o755)\n"
	"        os.replace(path + \".new\", path)\n"
	"' \"$folder\" \"$version\"\n"
	"printf 'export PATH=\"%s:$PATH\"\\n' \"$folder\" >\"$folder/env\"\n"
	"echo \"installed uv in $folder\"\n";

/* No link of the image's is followed. */
static int open_in_image(const char *image, const char *path)
{
	OWNED(str) char *root = image_root(image);
	OWNED(fd) int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	OWNED(fd) int fd = open_beneath(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? MOVE(fd, -1) : -1;
}

char *supply_python_version(const char *image)
{
	static const char *const prefixes[] = { "usr/local", "usr" };

	for (size_t i = 0; image && i < COUNT_OF(prefixes); i++) {
		for (int minor = 30; minor >= 6; minor--) {
			OWNED(str)
			char *path = string_format("%s/lib/python3.%d/os.py", prefixes[i], minor);
			OWNED(fd) int fd = open_in_image(image, path);

			if (fd >= 0)
				return string_format("3.%d", minor);
		}
	}
	return NULL;
}

/* From lines such as "Inst curl [7.88.0] (7.88.1-10 Debian:12.5/stable [amd64])". */
static void read_plan(const char *plan, json_t *entries)
{
	for (const char *line = plan; (line = strstr(line, "\nInst ")); line++) {
		const char *name = line + strlen("\nInst "), *version = strchr(name, '(');

		if (version)
			json_push(entries,
				  json_sprintf("%.*s=%.*s", (int)strcspn(name, " :"), name,
					       (int)strcspn(version + 1, " "), version + 1));
	}
}

/* The host's apt says what it would install if it had the image's packages. */
static bool ask_apt(const struct names *wanted, const char *image, json_t *entries,
		    struct error *err)
{
	static const char *const start[] = {
		"env",
		"LC_ALL=C",
		"apt-get",
		"install",
		"--simulate",
		"--no-upgrade",
		"--no-install-recommends",
		"-oDir::State::status=/proc/self/fd/3",
		"-oDir::State::extended_states=/dev/null",
		"-oDir::Cache::pkgcache=",
		"-oDir::Cache::srcpkgcache=",
		"-oDir::Log::Planner=/dev/null",
	};
	OWNED(fd) int status = open_in_image(image, "var/lib/dpkg/status");
	OWNED(memory)
	const char **argv = memory_new(COUNT_OF(start) + wanted->count + 1, sizeof(*argv));
	OWNED(buffer) struct buffer plan = { 0 };
	int exit_status;

	if (status < 0)
		return error_set(err, ERR_TASK_UNSUPPORTED,
				 "its scripts install %.80s with apt, and its image has no dpkg",
				 wanted->items[0]);
	memcpy(argv, start, sizeof(start));
	memcpy(argv + COUNT_OF(start), wanted->items, wanted->count * sizeof(*argv));

	const struct spawn spawn = { argv, spawn_our_env(),
				     (const int[]){ -1, -1, STDERR_FILENO, [STATUS_FD] = status },
				     STATUS_FD + 1, "/" };

	if (!spawn_capture(&spawn, PLAN_SIZE_LIMIT, &plan, &exit_status, err))
		return false;
	read_plan(buffer_text(&plan), entries);
	return exit_status == 0 ||
	       error_set(err, ERR_TASK_UNSUPPORTED,
			 "your apt cannot add the scripts' packages to this image, for the reason "
			 "above. Run 'apt-get update', or have APT_CONFIG name an apt of the "
			 "image's release; --without NAME leaves a package out");
}

static bool list_apt(json_t *needed, const char *image, json_t *entries, struct error *err)
{
	OWNED(names) struct names wanted = { 0 };
	OWNED(json) json_t *manifest = NULL;
	const char *name;
	json_t *unused;

	if (!image)
		return true;
	if (!image_read_manifest(image, &manifest, err))
		return false;
	json_object_foreach (needed, name, unused)
		if (!json_object_get(json_object_get(manifest, "packages"), name))
			names_add(&wanted, string_copy(name));
	return !wanted.count || ask_apt(&wanted, image, entries, err);
}

static void add_installers(struct needs *needs, json_t *hosts, struct tree *files)
{
	const char *version;
	json_t *unused;

	json_object_foreach (needs->installers, version, unused) {
		OWNED(str)
		char *path =
			string_format(UV_SITE "/uv/%s%sinstall.sh", version, *version ? "/" : "");
		OWNED(str) char *entry = string_format("uv%s%s", *version ? "==" : "", version);

		buffer_printf(&tree_add(files, path, TREE_FILE, 0644)->content,
			      "#!/bin/sh\n# agent-cage's stand-in for uv's installer. It takes uv "
			      "from its wheel.\nversion='%s'\n%s",
			      version, installer);
		(void)needs_add_pypi(needs, entry);
		json_put(hosts, UV_HOST, json_pack("{s:s}", "files", UV_SITE));
	}
}

/* An entry without `separator` has no version. */
static json_t *list_entries(json_t *needed, const char *separator)
{
	json_t *entries = json_array(), *unused;
	const char *entry;

	json_object_foreach (needed, entry, unused)
		json_push(entries, strstr(entry, separator) ? json_from_text(entry)
							    : json_pack("{s:s}", "newest", entry));
	return entries;
}

bool supply_add_hosts(const struct task *task, struct needs *needs, const char *image,
		      json_t *hosts, struct tree *files, struct error *err)
{
	OWNED(str) char *python = supply_python_version(image);
	OWNED(json) json_t *debs = json_array();
	const char *host;
	json_t *unused;

	if (!list_apt(needs->apt, image, debs, err))
		return false;
	if (needs->apt)
		json_put(hosts, APT_HOST, json_pack("{s:O}", "apt", debs));
	add_installers(needs, hosts, files);
	if (needs->installers && image && !python)
		task_note(task, "uv cannot download a Python here, and the image has none; use a "
				"--base that has");
	if (needs->pypi)
		json_put(hosts, PYPI_HOST,
			 json_pack("{s:s*, s:o}", "python", python, "pypi",
				   list_entries(needs->pypi, "==")));
	if (needs->npm)
		json_put(hosts, NPM_HOST, json_pack("{s:o}", "npm", list_entries(needs->npm, "@")));
	json_object_foreach (needs->hosts, host, unused)
		if (!json_object_get(hosts, host))
			task_note(task, "a script names the host %.200s, which nothing serves",
				  host);
	return true;
}
