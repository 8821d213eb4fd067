#include "broker/kill_switch.h"

#include <string.h>
#include <sys/stat.h>

#include "base/account.h"
#include "base/clock.h"
#include "base/refresh.h"
#include "base/units.h"

#define SWITCH_NAME "KILL_SWITCH"

static const struct {
	const char *name;
	const char *remedy;
} setters[] = {
	[KILL_BY_COMMAND] = { "command", "lift it with 'agent-cage release'" },
	[KILL_BY_DASHBOARD] = { "dashboard", "release it in the dashboard, or remove the file" },
	{ "hand", "it was set by hand, so remove it by hand" },
};

static void add_place(struct names *places, char *path)
{
	for (size_t i = 0; i < places->count; i++)
		if (string_is(places->items[i], path)) {
			free(path);
			return;
		}
	names_add(places, path);
}

/* Both as the path is written and as it resolves, since a link gives a folder two sets of parents.
 */
static void add_parents(struct names *places, const char *absolute)
{
	OWNED(str) char *folder = path_resolve(absolute);
	OWNED(str) char *parent = path_folder(absolute);
	OWNED(str) char *true_parent = path_folder(folder);
	OWNED(str) char *parent_resolved = path_resolve(parent);

	add_place(places, path_join(folder, SWITCH_NAME));
	if (string_is(absolute, "/"))
		return;
	if (!string_is(parent_resolved, true_parent))
		add_parents(places, true_parent);
	add_parents(places, parent);
}

void kill_switch_places(const char *runs, struct names *places)
{
	const char *chosen = getenv("AGENT_CAGE_KILL_SWITCH");
	OWNED(str) char *here = path_resolve(".");
	OWNED(str) char *absolute = strstr(runs, "..") ? path_resolve(runs) : path_join(here, runs);

	if (absolute[0] == '/')
		add_parents(places, absolute);
	/* The relative name works even for a user who cannot search the folders above this one. */
	if (access(here, X_OK) < 0)
		add_place(places, path_join(runs, SWITCH_NAME));
	add_place(places, access(here, X_OK) < 0 ? string_copy("runs/" SWITCH_NAME)
						 : path_resolve("runs/" SWITCH_NAME));
	if (chosen && chosen[0])
		add_place(places, string_copy(chosen));
	kill_switch_refresh(places);
}

void kill_switch_refresh(const struct names *places)
{
	for (size_t i = 0; i < places->count; i++)
		refresh_path(places->items[i]);
}

/* An index into `setters`. */
static size_t setter_of(const char *path)
{
	OWNED(fd) int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *note = NULL;
	struct error ignored;
	size_t setter = 0;

	if (fd < 0 || !file_read_fd(fd, path, 4 * KIB, &text, &ignored) ||
	    !json_parse(text.data, text.length, &note, &ignored))
		return COUNT_OF(setters) - 1;
	while (setter < COUNT_OF(setters) - 1 &&
	       !string_is(json_get_text(note, "setBy"), setters[setter].name))
		setter++;
	return setter;
}

bool kill_switch_check_places(const struct names *places, struct error *err)
{
	for (size_t i = 0; i < places->count; i++)
		if (file_exists(AT_FDCWD, places->items[i]))
			return error_set(err, ERR_KILL_SWITCH_ACTIVE, "%s exists; %s",
					 places->items[i],
					 setters[setter_of(places->items[i])].remedy);
	return true;
}

static char *hold_path(const char *place, enum kill_setter setter)
{
	return string_format("%s.%s", place, setters[setter].name);
}

static void add_holds(const struct names *places, struct names *holds)
{
	for (size_t i = 0, count = places->count; i < count; i++) {
		names_add(holds, hold_path(places->items[i], KILL_BY_COMMAND));
		names_add(holds, hold_path(places->items[i], KILL_BY_DASHBOARD));
	}
}

bool kill_switch_check_holds(const struct names *places, struct error *err)
{
	OWNED(names) struct names holds = { 0 };

	add_holds(places, &holds);
	return kill_switch_check_places(&holds, err);
}

bool kill_switch_check(const char *runs, struct error *err)
{
	OWNED(names) struct names places = { 0 };

	kill_switch_places(runs, &places);
	return kill_switch_check_places(&places, err) && kill_switch_check_holds(&places, err);
}

json_t *kill_switch_describe(const char *runs)
{
	OWNED(names) struct names places = { 0 };
	json_t *list = json_array();

	kill_switch_places(runs, &places);
	add_holds(&places, &places);
	for (size_t i = 0; i < places.count; i++)
		if (file_exists(AT_FDCWD, places.items[i]))
			json_push(list,
				  json_pack("{s:o, s:s}", "path", json_from_text(places.items[i]),
					    "setBy", setters[setter_of(places.items[i])].name));
	return list;
}

static bool leave_note(const char *path, enum kill_setter setter, struct error *err)
{
	OWNED(str) char *folder = path_folder(path);
	OWNED(buffer) struct buffer text = { 0 };
	const struct passwd *user = account_numbered(getuid());
	OWNED(json)
	json_t *note = json_pack("{s:s, s:o, s:I, s:s}", "setBy", setters[setter].name, "user",
				 json_from_text(user ? user->pw_name : NULL), "uid",
				 (json_int_t)getuid(), "ts", clock_timestamp().text);

	json_add_compact(&text, note);
	buffer_add_char(&text, '\n');
	if (!file_make_folders(AT_FDCWD, folder, 0777, err))
		return false;

	OWNED(fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0)
		return errno == EEXIST || error_set(err, ERR_IO, "cannot create %s: %m", path);
	/* On a full disk the empty file must stay: it stops the runs, and is then removed by hand.
	 */
	return file_write_all(fd, text.data, text.length) || errno == ENOSPC || errno == EDQUOT ||
	       error_set(err, ERR_IO, "%s is set, but its note cannot be written: %m", path);
}

/* The other's switch may be lifted before our hold is there, and a run start: hence the last step.
 */
bool kill_switch_set(const char *runs, enum kill_setter setter, struct error *err)
{
	OWNED(str) char *path = path_join(runs, SWITCH_NAME);
	OWNED(str) char *hold = hold_path(path, setter);

	if (!leave_note(path, setter, err))
		return false;
	return setter_of(path) == setter ||
	       (leave_note(hold, setter, err) && leave_note(path, setter, err));
}

static bool remove_if_own(const char *path, enum kill_setter setter, struct error *err)
{
	return setter_of(path) != setter || unlink(path) == 0 || errno == ENOENT ||
	       error_set(err, ERR_IO, "cannot remove %s: %m", path);
}

bool kill_switch_release(const char *runs, enum kill_setter setter, struct error *err)
{
	OWNED(str) char *path = path_join(runs, SWITCH_NAME);
	OWNED(str) char *hold = hold_path(path, setter);

	refresh_path(path);
	if (!remove_if_own(hold, setter, err) || !remove_if_own(path, setter, err))
		return false;
	return kill_switch_check(runs, err) ||
	       error_set(err, ERR_KILL_SWITCH_NOT_OURS, "the switch stays set: %s", err->message);
}

char *kill_request_path(const char *runs, const char *id)
{
	return string_format("%s/kill/%s", runs, id);
}

bool kill_request_make(const char *runs, const char *id, enum kill_setter setter, struct error *err)
{
	OWNED(str) char *path = kill_request_path(runs, id);

	return leave_note(path, setter, err);
}
