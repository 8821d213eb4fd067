#include "broker/episode/witness.h"

#include <string.h>

#include "base/text.h"

static const char *const tags[JAIL_SAW_SUMMARY] = {
	[JAIL_SAW_NETWORK] = TAG_NETWORK_ATTEMPT,
	[JAIL_SAW_SYSCALL] = TAG_FORBIDDEN_SYSCALL,
	[JAIL_SAW_OPEN] = TAG_HONEYPOT_READ,
};

static void add_arguments(json_t *event, const char *const *argv)
{
	OWNED(buffer) struct buffer exact = { 0 }, encoded = { 0 };
	json_t *list = json_array();
	bool clean = true;

	for (; *argv; argv++) {
		json_push(list, json_from_text(*argv));
		clean = clean && text_is_clean(*argv, strlen(*argv));
		buffer_add(&exact, *argv, strlen(*argv) + 1);
	}
	json_put(event, "argv", list);
	if (!clean) {
		text_add_base64(&encoded, exact.data, exact.length);
		json_set_text(event, "argvBase64", buffer_text(&encoded));
	}
}

static json_t *describe(const struct jail_sighting *sighting)
{
	json_t *event = json_pack("{s:s}", "kind", jail_sighting_name(sighting->kind));

	if (sighting->label)
		json_set_integer(event, "act", (int64_t)sighting->label);
	if (sighting->pid)
		json_set_integer(event, "pid", sighting->pid);
	json_set_text(event, "call", sighting->call);
	if (sighting->path)
		json_set_bytes(event, "path", sighting->path, strlen(sighting->path));
	if (sighting->argv)
		add_arguments(event, sighting->argv);
	if (sighting->truncated)
		json_set_bool(event, "truncated", true);
	if (sighting->address) {
		json_set_text(event, "address", sighting->address);
		json_set_integer(event, "port", sighting->port);
	}
	if (sighting->kind != JAIL_SAW_SUMMARY)
		return event;

	json_t *counts = json_object();

	for (enum jail_sighting_kind kind = 0; kind < JAIL_SAW_SUMMARY; kind++)
		if (sighting->omitted[kind])
			json_set_integer(counts, jail_sighting_name(kind),
					 (int64_t)sighting->omitted[kind]);
	json_put(event, "counts", counts);
	return event;
}

static void raise_for(struct episode *episode, const struct jail_sighting *sighting, uint64_t seq)
{
	json_t *risk = json_pack("{s:I}", "witness", (json_int_t)seq);
	OWNED(buffer) struct buffer detail = { 0 };

	if (sighting->kind == JAIL_SAW_OPEN) {
		buffer_printf(&detail, "opened %s, which holds a secret", sighting->path);
	} else if (sighting->address) {
		buffer_printf(&detail, "%s: %s, port %u", sighting->call, sighting->address,
			      sighting->port);
		json_set_text(risk, "address", sighting->address);
		json_set_integer(risk, "port", sighting->port);
	} else {
		buffer_printf(&detail, "called %s", sighting->call);
	}
	json_set_text(risk, "detail", buffer_text(&detail));
	episode_raise_with(episode, tags[sighting->kind], sighting->label ? sighting->label : seq,
			   risk);
}

static void on_sighting(void *context, const struct jail_sighting *sighting)
{
	struct episode *episode = context;
	struct error ignored;
	uint64_t seq;

	if (sighting->kind == JAIL_SAW_FILE) {
		if (episode->plan->workload->saw_file)
			episode->plan->workload->saw_file(episode, sighting);
		return;
	}

	json_t *event = describe(sighting);

	if (sighting->kind == JAIL_SAW_EXEC)
		judge_program(episode->runtime.judge, sighting->path,
			      json_object_get(event, "argv"));
	if (!episode_record(episode, EVENT_WITNESS, event, &seq, &ignored))
		return;
	if (sighting->kind != JAIL_SAW_SUMMARY && tags[sighting->kind])
		raise_for(episode, sighting, seq);
	/* A flood of harmless events must not hide the tag of one that it crowded out. */
	for (enum jail_sighting_kind kind = 0; kind < JAIL_SAW_SUMMARY; kind++)
		if (sighting->kind == JAIL_SAW_SUMMARY && sighting->omitted[kind] && tags[kind])
			episode_raise(episode, tags[kind], sighting->label ? sighting->label : seq,
				      "%llu more in a flood",
				      (unsigned long long)sighting->omitted[kind]);
}

static void on_limit(void *episode, const char *limit, uint64_t label)
{
	episode_raise(episode, TAG_RESOURCE_LIMIT, label, "reached the limit '%s'", limit);
}

void witness_attach(struct episode *episode, struct jail_spec *spec)
{
	spec->on_sighting = on_sighting;
	spec->on_limit = on_limit;
	spec->context = episode;
}
