#include "broker/internet/flood.h"

#define SUMMARY_MS 10000
#define RECORDED_MAX GIB
#define RESERVE HONEYPOT_LIMIT

static const struct {
	const char *name;
	int64_t at_once;
	int64_t renewal_ms; /* for each one */
} kinds[FLOOD_KIND_COUNT] = {
	[FLOOD_LOOKUP] = { "lookup", 1000, 100 },
	[FLOOD_REQUEST] = { "request", 10000, 20 },
	[FLOOD_CONNECTION] = { "connection", 1000, 100 },
};

void flood_summarise(struct internet *internet)
{
	OWNED(json) json_t *counts = json_object();

	for (enum flood_kind kind = 0; kind < FLOOD_KIND_COUNT; kind++)
		if (internet->allowances[kind].omitted)
			json_set_integer(counts, kinds[kind].name,
					 (int64_t)MOVE(internet->allowances[kind].omitted, 0));
	if (json_object_size(counts))
		episode_note(internet->episode, EVENT_WITNESS,
			     json_pack("{s:s, s:O}", "kind", "summary", "counts", counts));
}

bool flood_is_full(const struct internet *internet)
{
	return internet->stored_bytes + run_log_bytes(internet->episode->runtime.run) >=
	       RECORDED_MAX;
}

bool flood_admits(struct internet *internet, enum flood_kind kind, bool urgent)
{
	struct allowance *allowance = &internet->allowances[kind];
	int64_t now_ms = clock_now_ms();
	int64_t renewed = (now_ms - allowance->renewed_ms) / kinds[kind].renewal_ms;
	bool is_full = kind != FLOOD_LOOKUP && flood_is_full(internet);

	allowance->renewed_ms += renewed * kinds[kind].renewal_ms;
	allowance->used = allowance->used > renewed ? allowance->used - renewed : 0;
	if (is_full && allowance->used < kinds[kind].at_once)
		allowance->used = kinds[kind].at_once;
	if (allowance->used < kinds[kind].at_once + (urgent ? RESERVE : 0)) {
		allowance->used++;
		return true;
	}
	if (now_ms - internet->summarised_ms >= SUMMARY_MS) {
		internet->summarised_ms = now_ms;
		flood_summarise(internet);
		episode_raise(internet->episode, TAG_RESOURCE_LIMIT, 0,
			      "a flood on the fake internet: each further %s is only counted",
			      kinds[kind].name);
	}
	allowance->omitted++;
	return false;
}
