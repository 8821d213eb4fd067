#include "cage/image/inventory.h"

#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/units.h"
#include "cage/image/codes.h"
#include "cage/layout.h"

#define DPKG "var/lib/dpkg/"
#define DPKG_FILE_MAX_BYTES (64 * MIB)
#define PACKAGES_MAX 100000
#define FIELD_MAX_BYTES 200

/* A package is known by its commands, its Python modules and its languages for OCR. */
static const struct {
	const char *pattern;
	const char *name_ends_at;
} telling_files[] = {
	{ "/bin/*", "" },
	{ "/sbin/*", "" },
	{ "/usr/bin/*", "" },
	{ "/usr/sbin/*", "" },
	{ "/usr/lib/python3/dist-packages/*", "." },
	{ "/usr/share/tesseract-ocr/*/tessdata/*.traineddata", "." },
};

struct stanza {
	const char *package, *version, *status, *architecture;
};

static void read_field(const char *line, const char *label, const char **value)
{
	if (string_starts(line, label) && strlen(line) <= FIELD_MAX_BYTES)
		*value = line + strlen(label);
}

static json_t *list_provided(int root, const struct stanza *stanza)
{
	OWNED(str) char *plain = string_format(DPKG "info/%s.list", stanza->package);
	OWNED(str)
	char *qualified =
		string_format(DPKG "info/%s:%s.list", stanza->package, stanza->architecture);
	OWNED(buffer) struct buffer text = { 0 };
	json_t *names = json_array();
	struct error ignored;

	if (!file_read(root, file_exists(root, plain) ? plain : qualified, DPKG_FILE_MAX_BYTES,
		       &text, &ignored))
		return names;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		for (size_t i = 0; i < COUNT_OF(telling_files); i++) {
			const char *name = path_name(line);

			if (fnmatch(telling_files[i].pattern, line, FNM_PATHNAME) != 0 ||
			    string_ends(name, "-info"))
				continue;
			json_push(names,
				  json_from_bytes(name,
						  strcspn(name, telling_files[i].name_ends_at)));
		}
	}
	return names;
}

static void add_package(int root, const struct stanza *stanza, json_t *manifest)
{
	json_t *packages = json_object_get(manifest, "packages");
	const json_t *wanted = json_object_get(json_object_get(manifest, "spec"), "packages");

	if (!stanza->package || !stanza->version || !stanza->status ||
	    !string_ends(stanza->status, " installed") ||
	    json_object_size(packages) >= PACKAGES_MAX)
		return;

	OWNED(json) json_t *name = json_from_text(stanza->package);

	json_set_text(packages, json_string_value(name), stanza->version);
	if (json_list_has(wanted, stanza->package) && stanza->architecture)
		json_put(json_object_get(manifest, "provides"), stanza->package,
			 list_provided(root, stanza));
}

static bool add_packages(int root, json_t *manifest, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };
	struct stanza stanza = { 0 };

	if (!file_exists(root, DPKG "status"))
		return true;
	if (!file_read(root, DPKG "status", DPKG_FILE_MAX_BYTES, &text, err))
		return false;
	buffer_add_text(&text, "\n\n");
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		read_field(line, "Package: ", &stanza.package);
		read_field(line, "Version: ", &stanza.version);
		read_field(line, "Status: ", &stanza.status);
		read_field(line, "Architecture: ", &stanza.architecture);
		if (!line[0]) {
			add_package(root, &stanza, manifest);
			stanza = (struct stanza){ 0 };
		}
	}
	return true;
}

static json_t *list_commands(int root)
{
	OWNED(names) struct names names = { 0 };
	char search_path[] = JAIL_SEARCH_PATH;
	json_t *commands = json_array();
	struct error ignored;

	/* No root has all of these folders. */
	for (char *rest = search_path, *folder; (folder = strsep(&rest, ":"));)
		(void)!file_list(root, folder + 1, &names, &ignored);
	for (size_t i = 0; i < names.count; i++)
		if (i == 0 || !string_is(names.items[i], names.items[i - 1]))
			json_push(commands, json_from_text(names.items[i]));
	return commands;
}

/* apt takes a virtual package, or a name that works as a pattern, and installs something else. */
static bool check_installed(const json_t *manifest, struct error *err)
{
	const json_t *wanted = json_object_get(json_object_get(manifest, "spec"), "packages");

	for (size_t i = 0; i < json_array_size(wanted); i++) {
		const char *name = json_string_value(json_array_get(wanted, i));

		if (!json_object_get(json_object_get(manifest, "provides"), name))
			return error_set(err, ERR_IMAGE_BUILD_FAILED,
					 "no package named %s was installed; if it is a virtual "
					 "package, name a real one that provides it",
					 name);
	}
	return true;
}

bool inventory_take(const char *root, json_t *manifest, struct error *err)
{
	OWNED(fd) int dir = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return error_set(err, ERR_IO, "cannot open %s: %m", root);
	json_put(manifest, "packages", json_object());
	if (json_object_get(manifest, "spec"))
		json_put(manifest, "provides", json_object());
	json_put(manifest, "commands", list_commands(dir));
	return add_packages(dir, manifest, err) && check_installed(manifest, err);
}
