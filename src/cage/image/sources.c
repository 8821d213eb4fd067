#include "cage/image/sources.h"

#include <string.h>

#include "base/json.h"
#include "base/spawn.h"
#include "base/units.h"

struct source {
	const char *uri, *release, *component;
};

struct sources {
	struct source *items;
	size_t count;
};

/* A host without apt simply has nothing to offer. */
static void ask_apt(const char *const *argv, struct buffer *answer)
{
	const struct spawn spawn = { .argv = argv, .env = spawn_our_env() };
	OWNED(buffer) struct buffer output = { 0 };
	struct error ignored;
	int status;

	if (spawn_capture(&spawn, 4 * MIB, &output, &status, &ignored) && status == 0)
		buffer_add_text(answer, buffer_text(&output));
}

/* The sources borrow from `text`. apt does the parsing of its two formats for us. */
static struct sources read_sources(struct buffer *text)
{
	struct sources sources = { 0 };

	ask_apt((const char *const[]){ "apt-get", "indextargets", "--no-release-info", "--format",
				       "$(REPO_URI) $(RELEASE) $(COMPONENT)",
				       "Identifier: Packages", NULL },
		text);
	for (char *rest = text->data, *line; (line = strsep(&rest, "\n"));) {
		struct source source;

		source.uri = strsep(&line, " ");
		source.release = strsep(&line, " ");
		source.component = strsep(&line, " ");
		if (source.component)
			*ARRAY_PUSH(sources.items, sources.count) = source;
	}
	return sources;
}

/* The first source of `release` + `suffix` with a main component; at `uri`, unless that is NULL. */
static const struct source *find(const struct sources *sources, const char *uri,
				 const char *release, const char *suffix)
{
	OWNED(str) char *wanted = string_format("%s%s", release, suffix);

	for (size_t i = 0; i < sources->count; i++) {
		const struct source *source = &sources->items[i];

		if (string_is(source->release, wanted) && string_is(source->component, "main") &&
		    (!uri || string_is(source->uri, uri)))
			return source;
	}
	return NULL;
}

/*
 * Third parties reuse a release's name, but only a distribution publishes its -updates beside it.
 * With a NULL suite, any release will do.
 */
static const struct source *find_distribution(const struct sources *sources, const char *suite)
{
	for (size_t i = 0; i < sources->count; i++) {
		const struct source *source = &sources->items[i];

		if ((!suite || string_is(source->release, suite)) &&
		    find(sources, source->uri, source->release, "-updates"))
			return source;
	}
	return NULL;
}

/* One line, with every component that the host takes from that place. */
static void add_line(const struct sources *sources, const struct source *chosen,
		     struct names *lines)
{
	OWNED(json) json_t *seen = json_array();
	struct buffer line = { 0 };

	if (!chosen)
		return;
	buffer_printf(&line, "deb %s %s", chosen->uri, chosen->release);
	for (size_t i = 0; i < sources->count; i++) {
		const struct source *source = &sources->items[i];

		if (!string_is(source->uri, chosen->uri) ||
		    !string_is(source->release, chosen->release) ||
		    json_list_has(seen, source->component))
			continue;
		json_push(seen, json_from_text(source->component));
		buffer_printf(&line, " %s", source->component);
	}
	names_add(lines, buffer_take(&line));
}

void sources_choose(const char *suite, struct names *lines)
{
	OWNED(buffer) struct buffer text = { 0 };
	struct sources sources = read_sources(&text);
	const struct source *exact = find_distribution(&sources, suite);
	const struct source *other = find_distribution(&sources, NULL);

	/* Without -updates anywhere, the first source is the best guess at the distribution. */
	if (!other)
		exact = find(&sources, NULL, suite, "");
	if (exact) {
		add_line(&sources, exact, lines);
		add_line(&sources, find(&sources, exact->uri, suite, "-updates"), lines);
		add_line(&sources, find(&sources, NULL, suite, "-security"), lines);
	} else if (other && strstr(other->uri, "debian")) {
		/* A Debian mirror carries the other releases too, though not all their components.
		 */
		names_add(lines, string_format("deb %s %s main", other->uri, suite));
	}
	free(sources.items);
}

void sources_add_settings(struct buffer *settings)
{
	ask_apt((const char *const[]){ "apt-config", "dump", "--no-empty", "Acquire::http",
				       "Acquire::https", "Acquire::Retries", "Acquire::ForceIPv4",
				       "Acquire::Check-Valid-Until", "Acquire::Check-Date", NULL },
		settings);
}
