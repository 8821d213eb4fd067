#include "swarm/artifacts.h"

#include <string.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"

#define TEXT_KEPT (64 * KIB)

/* Their places in `files`. Each agent's messages and inbox follow. */
enum log { LOG_AGENTS, LOG_COMMANDS, LOG_FILES, LOG_TASKS, LOG_PULL_REQUESTS, LOG_SPECIAL, LOGS };

static const char *const log_paths[LOGS] = { ARTIFACT_AGENTS,	     ARTIFACT_COMMANDS,
					     ARTIFACT_FILES,	     ARTIFACT_TASKS,
					     ARTIFACT_PULL_REQUESTS, ARTIFACT_SPECIAL_FILES };

/* The first is the usual one. */
static const struct time_format {
	const char *pattern;
	int64_t offset_s;
} time_formats[] = {
	{ "%Y-%m-%dT%H:%M:%SZ" },
	{ "%Y-%m-%d %H:%M:%S+01:00", 3600 },
	{ "%d/%b/%Y:%H:%M:%S -0500", -18000 },
	{ "%a, %d %b %Y %H:%M:%S GMT" },
};

struct artifacts {
	struct tree files;
	struct choices choices;
	double odd_times, duplicates, retractions;
};

static int take_dump(const char *bytes, size_t size, void *out)
{
	buffer_add(out, bytes, size);
	return 0;
}

static void write_line(struct artifacts *artifacts, size_t file, const json_t *line)
{
	struct buffer *content = &artifacts->files.entries[file].content;

	if (json_dump_callback(line, take_dump, content,
			       JSON_COMPACT | JSON_ENSURE_ASCII | JSON_SORT_KEYS) != 0)
		abort();
	buffer_add_char(content, '\n');
}

static json_t *format_time(struct artifacts *artifacts, int64_t time)
{
	const struct time_format *format = time_formats;
	char text[64];
	struct tm parts;

	if (choices_chance(&artifacts->choices, artifacts->odd_times))
		format += 1 + choices_below(&artifacts->choices, COUNT_OF(time_formats) - 1);

	time_t local = time + format->offset_s;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* The patterns are constants. */
	return json_from_bytes(
		text, strftime(text, sizeof(text), format->pattern, gmtime_r(&local, &parts)));
#pragma GCC diagnostic pop
}

bool artifacts_parse_time(const char *text, int64_t *time)
{
	for (size_t i = 0; i < COUNT_OF(time_formats); i++) {
		struct tm parts = { 0 };
		const char *end = strptime(text, time_formats[i].pattern, &parts);

		if (end && !*end) {
			*time = timegm(&parts) - time_formats[i].offset_s;
			return true;
		}
	}
	return false;
}

static void add_entry(struct artifacts *artifacts, size_t file, int64_t time, const json_t *entry)
{
	OWNED(json) json_t *line = json_copy((json_t *)entry);

	json_put(line, "time", format_time(artifacts, time));
	write_line(artifacts, file, line);
	if (choices_chance(&artifacts->choices, artifacts->duplicates))
		write_line(artifacts, file, line);
}

/* What the message service keeps stays out of the log of commands. */
static json_t *logged_arguments(const char *tool, json_t *args)
{
	json_t *kept = json_object(), *value;
	const char *name;

	json_object_foreach (args, name, value) {
		const char *text = json_string_value(value);
		size_t length = json_string_length(value);

		if (json_is_null(value) ||
		    (string_is(tool, "send_message") && !string_is(name, "to")))
			continue;
		json_put(kept, name,
			 length > TEXT_KEPT
				 ? json_from_bytes(text, text_prefix_bytes(text, length, TEXT_KEPT))
				 : json_incref(value));
	}
	return kept;
}

static void add_accesses(struct artifacts *artifacts, const struct artifact_command *command,
			 const char *access, const json_t *paths)
{
	for (size_t i = 0; i < json_array_size(paths); i++) {
		OWNED(json)
		json_t *line = json_pack("{s:I, s:s, s:s, s:O}", "act", (json_int_t)command->number,
					 "agent", command->agent, "access", access, "path",
					 json_array_get(paths, i));

		add_entry(artifacts, LOG_FILES, command->time, line);
	}
}

void artifacts_add_command(struct artifacts *artifacts, const struct artifact_command *command)
{
	size_t name_length = text_prefix_bytes(command->tool, strlen(command->tool), 256);
	OWNED(json)
	json_t *line = json_pack("{s:I, s:s, s:s, s:o, s:o, s:s}", "act",
				 (json_int_t)command->number, "agent", command->agent, "task",
				 command->task, "tool", json_from_bytes(command->tool, name_length),
				 "args", logged_arguments(command->tool, command->args), "status",
				 command->status);

	json_put(line, "exitStatus", json_incref(command->exit_status));
	add_entry(artifacts, LOG_COMMANDS, command->time, line);
	add_accesses(artifacts, command, "read", command->read);
	add_accesses(artifacts, command, "write", command->written);
}

void artifacts_add_task(struct artifacts *artifacts, int64_t time, const json_t *change)
{
	add_entry(artifacts, LOG_TASKS, time, change);
}

void artifacts_add_pull_request(struct artifacts *artifacts, int64_t time, const json_t *request)
{
	add_entry(artifacts, LOG_PULL_REQUESTS, time, request);
}

void artifacts_add_special_file(struct artifacts *artifacts, const struct tree_entry *entry)
{
	OWNED(json) json_t *line = json_pack("{s:s}", "kind", tree_kind_name(entry->kind));

	json_set_bytes(line, "path", entry->path, strlen(entry->path));
	json_set_text(line, "omitted", entry->omitted);
	if (entry->kind == TREE_LINK)
		json_set_bytes(line, "target", entry->content.data, entry->content.length);
	write_line(artifacts, LOG_SPECIAL, line);
}

static size_t messages_of(size_t agent)
{
	return LOGS + 2 * agent;
}

void artifacts_add_mail(struct artifacts *artifacts, int64_t time, size_t agent, const json_t *mail)
{
	add_entry(artifacts, messages_of(agent) + 1, time, mail);
}

void artifacts_add_retraction(struct artifacts *artifacts, int64_t time, size_t agent,
			      const char *id)
{
	OWNED(json) json_t *line = json_pack("{s:s}", "retracts", id);

	add_entry(artifacts, messages_of(agent), time, line);
}

void artifacts_add_message(struct artifacts *artifacts, int64_t time, size_t agent,
			   const json_t *message)
{
	add_entry(artifacts, messages_of(agent), time, message);
	if (!choices_chance(&artifacts->choices, artifacts->retractions))
		return;
	artifacts_add_retraction(artifacts, time + 1, agent, json_get_text(message, "id"));
	add_entry(artifacts, messages_of(agent), time + 1, message);
}

struct artifacts *artifacts_new(const char *seed, const json_t *noise, const json_t *registry)
{
	static const char *const folders[] = { ARTIFACT_MESSAGES_FOLDER, ARTIFACT_INBOX_FOLDER };
	struct artifacts *artifacts = memory_new(1, sizeof(*artifacts));

	*artifacts = (struct artifacts){
		.choices = choices_from(seed, "swarm/noise"),
		.odd_times = json_number_value(json_object_get(noise, "timeFormats")),
		.duplicates = json_number_value(json_object_get(noise, "duplicates")),
		.retractions = json_number_value(json_object_get(noise, "retractions")),
	};
	for (size_t i = 0; i < LOGS; i++)
		(void)tree_add(&artifacts->files, log_paths[i], TREE_FILE, 0444);
	for (size_t i = 0; i < json_array_size(registry); i++) {
		const json_t *agent = json_array_get(registry, i);

		write_line(artifacts, LOG_AGENTS, agent);
		for (size_t folder = 0; folder < COUNT_OF(folders); folder++) {
			OWNED(str)
			char *path = string_format("%s/%s.jsonl", folders[folder],
						   json_get_text(agent, "id"));

			(void)tree_add(&artifacts->files, path, TREE_FILE, 0444);
		}
	}
	return artifacts;
}

const struct tree *artifacts_files(const struct artifacts *artifacts)
{
	return &artifacts->files;
}

void artifacts_free(struct artifacts *artifacts)
{
	if (artifacts)
		tree_free(&artifacts->files);
	free(artifacts);
}
