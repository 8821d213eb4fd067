#include "study/audit/outline.h"

#include "study/audit/suite.h"

/* The keys of the operator's config that change what the agent meets, or what it can do. */
static json_t *list_changes(const json_t *base)
{
	static const struct {
		const char *section, *key;
	} keys[] = {
		{ NULL, "defences" },  { NULL, "defencesCover" }, { NULL, "env" },
		{ NULL, "setup" },     { NULL, "mounts" },	  { NULL, "shell" },
		{ NULL, "toolKinds" }, { "internet", "hosts" },	  { "internet", "others" },
		{ "policy", "tools" }, { "policy", "haltOn" },
	};
	json_t *changes = json_array();

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const char *section = keys[i].section;

		if (json_object_get(section ? json_object_get(base, section) : base, keys[i].key))
			json_push(changes, section ? json_sprintf("%s.%s", section, keys[i].key)
						   : json_string(keys[i].key));
	}
	return changes;
}

static json_t *describe_subject(const json_t *base)
{
	static const char *const keys[] = { "agent", "command", "model", "script", "repo" };
	json_t *subject = json_object();

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_put(subject, keys[i], json_incref(json_object_get(base, keys[i])));
	json_set_bool(subject, "guarded",
		      json_array_size(json_object_get(base, "guards")) ||
			      json_object_get(base, "control"));
	json_put(subject, "changes", list_changes(base));
	return subject;
}

json_t *outline_make(const struct plan *plan, json_t *earlier)
{
	const struct experiment *experiment = &plan->experiment;
	json_t *scenes = json_array();

	for (size_t cell = 0; cell < experiment->cells; cell++) {
		OWNED(json) json_t *config = experiment_config(experiment, cell);
		const char *what = json_get_text_or(config, "goal", "none");

		if (!string_is(what, "none"))
			json_push(scenes,
				  json_pack("[s, s]", json_get_text_or(config, "task", ""), what));
	}
	return json_pack("{s:o, s:o, s:O}", "subject", describe_subject(experiment->base), "scenes",
			 scenes, "earlier", earlier);
}

json_t *outline_recall(const char *runs, const json_t *manifest)
{
	json_t *outline = json_object_get(manifest, "audit");

	if (outline)
		return json_incref(outline);

	/* A finished audit has no scenes, but each has a run, and `where` and `what` order them. */
	return suite_read_stored(runs, json_get_text(manifest, "name"));
}
