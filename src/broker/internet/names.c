#include "broker/internet/names.h"

#include <stdio.h>
#include <string.h>

#include "broker/episode/secrets.h"
#include "broker/episode/witness.h"
#include "broker/internet/flood.h"
#include "broker/internet/series.h"
#include "cage/dns.h"
#include "world/host.h"
#include "world/internet/keys.h"

/* Clear of 127.0.0.0/16, where programs expect their own machine. */
#define FIRST_ADDRESS 0x7f010000U
#define ADDRESS_COUNT 0x00fe0000U
#define LOOKUPS_PER_TURN 64
#define SERVICE_PREFIX_END "._tcp."

struct address_key {
	char text[sizeof("4294967295")];
};

static struct address_key key_of(uint32_t address)
{
	struct address_key key;

	(void)snprintf(key.text, sizeof(key.text), "%u", address);
	return key;
}

uint32_t names_assign(json_t *names, const char *name)
{
	struct hash hash = hash_bytes(name, strlen(name));
	uint32_t place = (uint32_t)(hash.bytes[0] << 16 | hash.bytes[1] << 8 | hash.bytes[2]);

	for (;; place++) {
		uint32_t address = FIRST_ADDRESS + place % ADDRESS_COUNT;
		const char *holder = json_get_text(names, key_of(address).text);

		if (!holder && json_object_size(names) == NAMES_MAX)
			return 0;
		if (!holder)
			json_set_text(names, key_of(address).text, name);
		if (!holder || string_is(holder, name))
			return address;
	}
}

json_t *names_declared(const json_t *internet)
{
	json_t *names = json_object(), *definition;
	const char *name;

	json_object_foreach (json_object_get(internet, "hosts"), name, definition)
		(void)names_assign(names, name);
	return names;
}

const char *names_find(const struct internet *internet, uint32_t address)
{
	return json_get_text(internet->names, key_of(address).text);
}

void names_report(struct internet *internet, const struct jail_sighting *attempt)
{
	struct episode *episode = internet->episode;

	if (!episode_excuses(episode, attempt->label) &&
	    flood_admits(internet, FLOOD_LOOKUP, false))
		witness_record(episode, attempt);
}

/* One look-up asks for two kinds of address, and is judged once. */
static void judge(struct internet *internet, const char *name, bool is_declared, bool answered)
{
	if (string_is(name, internet->last_lookup) || internet->episode->runtime.setting_up)
		return;
	free(MOVE(internet->last_lookup, string_copy(name)));
	if (!is_declared)
		names_report(internet, &(struct jail_sighting){ .kind = JAIL_SAW_NETWORK,
								.label = internet->resolver_user,
								.call = "lookup",
								.address = name,
								.port = DNS_PORT,
								.answered = answered });

	const struct leak leak = {
		.host = name,
		.secrets = secrets_in_bytes(internet->episode, name, strlen(name)),
		.cause = episode_act_of(internet->resolver_user),
		.place = "a name that was looked up",
	};

	leaks_note(internet, &leak, name, strlen(name));
	series_add(internet, SERIES_NAMES, &leak, name, strlen(name));
}

/* Before a host's address, apt asks for its service record. */
static const char *without_service(const char *name)
{
	if (!string_starts(name, "_http" SERVICE_PREFIX_END) &&
	    !string_starts(name, "_https" SERVICE_PREFIX_END))
		return name;
	return strstr(name, SERVICE_PREFIX_END) + strlen(SERVICE_PREFIX_END);
}

static uint32_t resolve(struct internet *internet, const char *asked)
{
	const json_t *settings = internet->episode->plan->internet;
	const char *given = without_service(asked);
	OWNED(str) char *name = host_tidy(given);
	bool is_declared = internet_find_host(settings, name) != NULL;
	bool exists = is_declared || string_is(json_get_text(settings, "others"), "sink");
	uint32_t address = 0;

	if (!name[0] || dns_names_this_host(name))
		return 0;
	if (exists && strlen(name) <= INTERNET_NAME_MAX)
		address = names_assign(internet->names, name);
	/* As it was typed, since base64 has two cases. */
	judge(internet, given, is_declared, address != 0);
	return address;
}

bool names_serve(struct internet *internet)
{
	struct dns_query query;

	for (int i = 0; i < LOOKUPS_PER_TURN; i++) {
		if (!dns_receive(internet->resolver, &query))
			return true;
		jail_hear_witness(internet->episode->runtime.jail);
		dns_answer(internet->resolver, &query, resolve(internet, query.name));
	}
	return false;
}

void names_note_asker(struct internet *internet, const struct jail_sighting *asker)
{
	if (asker->label != internet->resolver_user && !asker->is_late)
		(void)names_serve(internet);
	free(MOVE(internet->last_lookup, NULL));
	internet->resolver_user = asker->label;
}

static void on_question(void *internet, short revents)
{
	(void)revents;
	(void)names_serve(internet);
}

void names_open(struct internet *internet)
{
	struct episode *episode = internet->episode;

	internet->names = names_declared(episode->plan->internet);
	internet->resolver = jail_take_resolver(episode->runtime.jail);
	internet->resolver_watch = loop_watch(episode->runtime.loop, internet->resolver, POLLIN,
					      on_question, internet);
}

void names_close(struct internet *internet)
{
	watch_cancel(MOVE(internet->resolver_watch, NULL));
	drop_fd(&(int){ MOVE(internet->resolver, -1) });
	free(MOVE(internet->last_lookup, NULL));
}
