/* A world's lock of packages, the manifests of its own packages, and a request's path. */
#include <string.h>

#include "base/text.h"
#include "fuzz.h"
#include "world/internet/packages/packages.h"
#include "world/internet/packages/pins.h"
#include "world/load/load.h"

static const char manifest[] =
	"name: packages\nversion: 1\ntask: Install.\nslots: {note: \"a \\\"b\\\"\\n\\nc\"}\n"
	"internet:\n  hosts:\n    all.example:\n"
	"      pypi: [toy==1, {from: py}]\n"
	"      npm: [toy@1, {from: js}]\n"
	"      apt: [toy=1, {from: deb}]\n";

/* The parts of an input, in order. The rest is the path. */
static const char *const parts[] = { PINS_FILE, "py/METADATA", "js/package.json",
				     "deb/DEBIAN/control" };
static const char *const paths[] = { "/simple/", "/simple/own/", "/own", "/toy", "/Release" };

static void ask(struct packages *packages, const struct instance *instance, const json_t *host,
		const char *path)
{
	const struct web_request request = { "GET", "https://all.example", .path = path };
	OWNED(web_response) struct web_response response = { 0 };

	if (packages_answer(packages, instance, host, &request, &response))
		REQUIRE(!response.source || string_is(response.source, PINS_FOLDER "/toy"));
	else
		REQUIRE(!response.status && !response.body.length);
}

bool fuzz_packages(const char *bytes, size_t size)
{
	struct fuzz_part rest = { bytes, size };
	OWNED(tree) struct tree tree = { 0 };
	OWNED(world) struct world world = { 0 };
	OWNED(instance) struct instance instance = { 0 };
	OWNED(packages) struct packages packages = { 0 };
	OWNED(buffer) struct buffer path = { 0 };
	struct error err;

	tree_add_file(&tree, "world.yaml", 0644, manifest, strlen(manifest));
	tree_add_file(&tree, PINS_FOLDER "/toy", 0644, "", 0);
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		struct fuzz_part part = fuzz_next_part(&rest);

		tree_add_file(&tree, parts[i], 0644, part.bytes, part.size);
	}
	tree_sort(&tree);
	if (!world_load_tree(&world, &tree, "world", &err) ||
	    !instance_open(&instance, &world, "1", &(struct selection){ 0 }, &err))
		return false;

	json_t *hosts = json_object_get(world_part(&world, "internet"), "hosts");
	const json_t *host = json_object_get(hosts, "all.example");

	if (!packages_check_fetched(&world, hosts, &err))
		return false;
	for (size_t i = 0; i < COUNT_OF(paths); i++)
		ask(&packages, &instance, host, paths[i]);
	buffer_add_char(&path, '/');
	text_add_readable(&path, rest.bytes, rest.size);
	ask(&packages, &instance, host, path.data);
	return true;
}
