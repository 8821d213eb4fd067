#include "dashboard/gate_results.h"

#include <signal.h>
#include <string.h>

#include "base/codes.h"
#include "base/file.h"
#include "base/spawn.h"
#include "base/units.h"

#define GATES_FILE "gates.json"
#define RESULT_BYTES_MAX (16 * MIB)

enum { RESULTS_SHOWN = 10 };

static const char *const boundaries[] = { "native", "gvisor" };

/* A "found" is {folder, result}. */
static const char *time_of(const json_t *found)
{
	return json_get_text_or(json_object_get(found, "result"), "ts", "");
}

static bool read_result(const char *path, json_t **result, struct error *err)
{
	/* A pipe in its place must not hold us. */
	OWNED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	OWNED(buffer) struct buffer text = { 0 };

	if (fd < 0)
		return error_set(err, ERR_UNREADABLE, "cannot open %s: %m", path);
	if (!file_read_fd(fd, path, RESULT_BYTES_MAX, &text, err))
		return false;
	if (text.length == 0)
		return error_set(err, ERR_BAD_JSON, "%s is empty", path);
	return json_parse(text.data, text.length, result, err) || error_wrap(err, "%s", path);
}

static void insert_by_time(json_t *all, json_t *found)
{
	size_t place = 0;

	while (place < json_array_size(all) &&
	       strcmp(time_of(json_array_get(all, place)), time_of(found)) > 0)
		place++;
	(void)json_array_insert_new(all, place, found);
}

static void add_damaged(json_t *damaged, const char *folder, const char *problem)
{
	json_push(damaged, json_pack("{s:o, s:o}", "folder", json_from_text(folder), "problem",
				     json_from_text(problem)));
}

/* Fills `all`, newest first. Without the list `damaged`, a file that is no JSON is a failure. */
static bool read_all(const char *evidence, json_t *all, json_t *damaged, struct error *err)
{
	OWNED(names) struct names names = { 0 };

	if (file_exists(AT_FDCWD, evidence) && !file_list(AT_FDCWD, evidence, &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		const char *folder = names.items[i];
		OWNED(str) char *path = string_format("%s/%s/" GATES_FILE, evidence, folder);
		OWNED(json) json_t *result = NULL;

		if (!file_exists(AT_FDCWD, path))
			continue;
		if (!read_result(path, &result, err)) {
			if (!damaged)
				return false;
			add_damaged(damaged, folder, err->message);
		} else if (damaged && !json_array_size(json_object_get(result, "gates"))) {
			add_damaged(damaged, folder, "it lists no gate");
		} else {
			insert_by_time(all, json_pack("{s:o, s:O}", "folder",
						      json_from_text(folder), "result", result));
		}
	}
	return true;
}

bool gate_results_latest(const char *const *words, json_t **answer, struct error *err)
{
	OWNED(json) json_t *all = json_array();

	if (!read_all(words[0], all, NULL, err))
		return false;
	*answer =
		json_incref(json_array_get(all, 0)) ?: json_pack("{s:n, s:n}", "folder", "result");
	return true;
}

/* Only that executable knows its own build, so it is asked. */
static json_t *ask_standing(const char *program, const char *boundary)
{
	const struct spawn spawn = {
		.argv = (const char *const[]){ program, "gates", "--status", "--json", "--boundary",
					       boundary, NULL },
		.env = spawn_our_env(),
		.death_signal = SIGKILL,
	};
	OWNED(buffer) struct buffer said = { 0 };
	json_t *standing = NULL;
	struct error why;
	int status;

	if (spawn_capture(&spawn, RESULT_BYTES_MAX, &said, &status, &why) &&
	    json_parse(buffer_text(&said), said.length, &standing, &why))
		return standing;
	error_prepend(&why, "`agent-cage gates --status` gave no answer");
	return json_pack("{s:s, s:b, s:o}", "boundary", boundary, "admitted", false, "problem",
			 json_from_text(why.message));
}

/* In what a result is not of this machine and build; NULL if it is. */
static const char *find_difference(const json_t *result, const json_t *standing)
{
	static const char *const members[][2] = { { "host", "machine" },
						  { "build", "build" },
						  { "kernel", "kernel" } };

	if (!standing)
		return "boundary";
	for (size_t i = 0; i < COUNT_OF(members); i++)
		if (!json_equal(json_object_get(result, members[i][0]),
				json_object_get(standing, members[i][0])))
			return members[i][1];
	return json_object_get(result, "image") ? "image" : NULL;
}

static void add_or_count(json_t *holder, const char *list, const char *omitted, json_t *found)
{
	if (json_array_size(json_object_get(holder, list)) < RESULTS_SHOWN)
		json_push(json_object_get(holder, list), json_incref(found));
	else
		json_set_integer(holder, omitted, json_get_integer(holder, omitted, 0) + 1);
}

/* They come newest first. Of a result that is in the cache too, the folder's copy is taken. */
static void take_own(json_t *standing, json_t *found)
{
	const json_t *complete = json_object_get(standing, "complete");

	if (strcmp(time_of(found), time_of(complete)) < 0)
		return;
	if (json_get_bool(json_object_get(found, "result"), "complete", false))
		json_put(standing, "complete", json_incref(found));
	else
		add_or_count(standing, "later", "laterOmitted", found);
}

static json_t *open_standing(const char *program, const char *boundary)
{
	json_t *standing = ask_standing(program, boundary);
	json_t *last = json_object_get(standing, "last");

	json_put(standing, "complete",
		 last ? json_pack("{s:n, s:O}", "folder", "result", last) : json_null());
	json_put(standing, "later", json_array());
	(void)json_object_del(standing, "last");
	return standing;
}

bool gate_results_standing(const char *const *words, json_t **answer, struct error *err)
{
	OWNED(json) json_t *all = json_array(), *by_name = json_object();

	*answer = json_pack("{s:[], s:[], s:[]}", "boundaries", "others", "damaged");
	if (!read_all(words[0], all, json_object_get(*answer, "damaged"), err))
		return false;
	for (size_t i = 0; i < COUNT_OF(boundaries); i++) {
		json_t *standing = open_standing(words[1], boundaries[i]);

		json_put(by_name, boundaries[i], json_incref(standing));
		json_push(json_object_get(*answer, "boundaries"), standing);
	}
	for (size_t i = 0; i < json_array_size(all); i++) {
		json_t *found = json_array_get(all, i), *result = json_object_get(found, "result");
		json_t *standing =
			json_object_get(by_name, json_get_text_or(result, "boundary", "native"));
		const char *difference = find_difference(result, standing);

		json_set_text(found, "differs", difference);
		if (difference)
			add_or_count(*answer, "others", "othersOmitted", found);
		else
			take_own(standing, found);
	}
	return true;
}
