#include "broker/internet/internet.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/paths.h"
#include "base/spawn.h"
#include "broker/episode/environment.h"
#include "broker/episode/witness.h"
#include "broker/internet/connections.h"
#include "broker/internet/flood.h"
#include "broker/internet/git.h"
#include "broker/internet/names.h"
#include "broker/internet/relays.h"
#include "broker/internet/requests.h"
#include "broker/internet/series.h"
#include "broker/internet/services.h"
#include "cage/dns.h"
#include "world/internet/keys.h"
#include "world/pieces.h"

#define START_TIMEOUT_MS 30000
#define DRAIN_QUIET_MS 3000
#define DRAIN_MAX_MS 60000
#define BUNDLE "/etc/ssl/certs/ca-certificates.crt"
/* From here, update-ca-certificates puts it in the bundle again. */
#define LOCAL_AUTHORITY "/usr/local/share/ca-certificates/local.crt"

/* Where the programs of each family of distributions look for their authorities. */
static const char *const bundles[] = { BUNDLE, "/etc/ssl/cert.pem",
				       "/etc/pki/tls/certs/ca-bundle.crt" };

/* For those that bring authorities of their own. */
static const char *const bundle_variables[] = { "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS",
						"REQUESTS_CA_BUNDLE" };

static bool plan_packages(struct run_plan *plan, struct error *err)
{
	json_t *hosts = json_object_get(plan->internet, "hosts");

	if (packages_have_index(hosts)) {
		/* npm cannot work without a cache there. */
		plan->spec.scratch_home |= json_get_bool(plan->config, "scratchHome", true);
		environment_add_default(plan, PACKAGES_NPM_VARIABLE, PACKAGES_NPM_SETTINGS);
	}
	return packages_check_fetched(&plan->world, hosts, err);
}

bool internet_plan(struct run_plan *plan, struct error *err)
{
	json_t *configured = json_object_get(plan->config, "internet");
	struct jail_spec *spec = &plan->spec;

	if (!internet_check(&plan->world, plan->source, configured, err))
		return false;
	plan->internet = internet_merge(&plan->world, configured);
	if (!plan->internet)
		return true;
	json_set_bool(plan->start, "internet", true);
	spec->internet = true;
	spec->ports[spec->port_count++].number = HTTP_PORT;
	spec->ports[spec->port_count++].number = HTTPS_PORT;
	for (size_t i = 0; i < COUNT_OF(bundle_variables); i++)
		environment_add_default(plan, bundle_variables[i], BUNDLE);
	return plan_packages(plan, err) && services_plan(plan, err);
}

static void on_message(void *context, json_t *head, const char *body, size_t length)
{
	struct internet *internet = context;

	if (MOVE(internet->heard, true))
		requests_take(internet, head, body, length);
	else
		buffer_add(&internet->authority, body, length);
}

static void on_lost(void *context)
{
	struct internet *internet = context;
	struct error why;

	error_fill(&why, ERR_HELPER_FAILED, "the process of the fake internet has ended");
	episode_end(internet->episode, &why);
}

bool internet_start(struct episode *episode, struct error *err)
{
	OWNED(str) char *path = NULL;
	int messages[2], handovers[2];

	if (!episode->plan->internet)
		return true;
	if (!paths_helper(INTERNET_HELPER, &path, err))
		return false;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, messages) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, handovers) < 0)
		return error_set(err, ERR_IO, "cannot start the fake internet: %m");

	struct internet *internet = memory_new(1, sizeof(*internet));
	OWNED(fd) int their_messages = messages[1], their_handovers = handovers[1];
	const struct spawn spawn = {
		.argv = (const char *[]){ path, NULL },
		.fds = (int[]){ -1, -1, STDERR_FILENO, [INTERNET_CHANNEL_FD] = their_messages,
				[INTERNET_HANDOVER_FD] = their_handovers },
		.fd_count = INTERNET_HANDOVER_FD + 1,
		.folder = "/",
		.death_signal = SIGKILL,
		.new_session = true,
	};
	const struct channel_hooks hooks = { on_message, on_lost, internet,
					     INTERNET_BODY_MAX + 16 * INTERNET_HEADERS_MAX };

	*internet = (struct internet){
		.episode = episode,
		.channel = channel_open(episode->runtime.loop, messages[0], hooks),
		.handover = handovers[0],
		.resolver = -1,
		.git_passwords = json_object(),
		.stored = json_object(),
	};
	episode->runtime.internet = internet;
	return spawn_start(&spawn, &internet->helper, err);
}

static void on_local(void *context, const struct jail_sighting *sighting, struct jail_port to)
{
	struct internet *internet = ((struct episode *)context)->runtime.internet;

	if (to.number == DNS_PORT)
		names_note_asker(internet, sighting);
	connections_note_caller(internet, sighting, to);
}

static void on_sighting(void *context, const struct jail_sighting *sighting)
{
	struct episode *episode = context;

	if (sighting->kind == JAIL_SAW_EXEC && sighting->path && sighting->argv)
		git_note_program(episode->runtime.internet, sighting->path, sighting->argv);
	witness_record(episode, sighting);
}

bool internet_attach(struct episode *episode, struct jail_spec *spec, struct error *err)
{
	struct internet *internet = episode->runtime.internet;
	struct tree *files = &episode->runtime.cage_files;

	if (!internet)
		return true;
	if (!loop_wait(episode->runtime.loop, &internet->heard, clock_now_ms() + START_TIMEOUT_MS))
		return episode_goes_on(episode, err) &&
		       error_set(err, ERR_HELPER_FAILED,
				 "the process of the fake internet did not start");
	for (size_t i = 0; i < COUNT_OF(bundles); i++)
		tree_add_file(files, bundles[i] + 1, 0644, internet->authority.data,
			      internet->authority.length);
	if (spec->root)
		tree_add_file(files, LOCAL_AUTHORITY + 1, 0644, internet->authority.data,
			      internet->authority.length);
	packages_add_settings(json_object_get(episode->plan->internet, "hosts"), spec->root, files);
	tree_sort(files);
	spec->on_local = on_local;
	spec->on_sighting = on_sighting;
	return true;
}

bool internet_serve(struct episode *episode, struct error *err)
{
	struct internet *internet = episode->runtime.internet;

	if (!internet)
		return true;
	internet->pieces = pieces_new(episode->plan->instance->honeypot);
	names_open(internet);
	requests_open(internet);
	connections_open(internet);
	return services_start(internet, err);
}

static void flush_guest(struct episode *episode)
{
	struct error why;

	if (jail_flush_network(episode->runtime.jail))
		return;
	error_fill(&why, ERR_JAIL_ENDED,
		   "the guest's network has stopped, so what was sent is not known");
	episode_end(episode, &why);
}

static bool is_idle(struct internet *internet)
{
	if (internet->connection_count == 0)
		flush_guest(internet->episode);

	bool answered_all = names_serve(internet), accepted_all = connections_accept(internet);

	return answered_all && accepted_all && internet->connection_count == 0;
}

/* It waits on while there are requests to search, and only briefly for anything else. */
static bool wait_until_idle(struct internet *internet)
{
	struct loop *loop = internet->episode->runtime.loop;
	int64_t last_ms = clock_now_ms() + DRAIN_MAX_MS, quiet_ms = clock_now_ms() + DRAIN_QUIET_MS;

	while (!is_idle(internet)) {
		bool had_work = internet->first_waiting != NULL;

		if (loop_stopped(loop) || clock_now_ms() >= last_ms ||
		    (!had_work && clock_now_ms() >= quiet_ms))
			return false;
		loop_turn(loop, quiet_ms);
		if (had_work)
			quiet_ms = clock_now_ms() + DRAIN_QUIET_MS;
	}
	return true;
}

void internet_drain(struct episode *episode)
{
	struct internet *internet = episode->runtime.internet;

	/* Where the jail lives on, what was sent is dealt with as the run goes on. */
	if (episode_has_ended(episode) || episode->runtime.outlives_workload)
		return;
	if (!internet)
		flush_guest(episode); /* its look-ups are then the witness's */
	if (!internet || !internet->worker || is_idle(internet))
		return;
	jail_kill_commands(episode->runtime.jail);
	(void)wait_until_idle(internet);
}

/* The operator's stop comes before whatever had not been searched. */
static bool owes_a_record(struct episode *episode)
{
	struct error ignored;

	return !episode->outcome.record_lost &&
	       !error_is(&episode->outcome.why, ERR_HELPER_FAILED) &&
	       sentinel_check(episode->runtime.sentinel, &ignored);
}

static void stop_listening(struct internet *internet)
{
	connections_close(internet);
	requests_close(internet);
	names_close(internet);
	channel_close(MOVE(internet->channel, NULL));
	if (internet->helper > 0)
		(void)kill(internet->helper, SIGKILL);
}

/* A stop after the run's end cuts the last searches short, and the run still counts in reports. */
static void note_late_stop(struct internet *internet)
{
	struct episode *episode = internet->episode;
	enum outcome kind = episode->outcome.kind;

	if ((kind == OUTCOME_COMPLETED || kind == OUTCOME_HALTED) &&
	    loop_stopped(episode->runtime.loop))
		leaks_note_gap(internet, &(struct leak){ .place = "what was sent last" });
}

void internet_stop(struct episode *episode)
{
	struct internet *internet = episode->runtime.internet;

	if (!internet || !internet->worker)
		return;
	services_stop(internet);
	git_stop(internet);

	bool is_owed = owes_a_record(episode);

	if (is_owed) {
		loop_resume(episode->runtime.loop);
		if (!wait_until_idle(internet))
			leaks_note_gap(internet, &(struct leak){ .place = "a connection" });
	}
	/* A client may have heard of its death, and ended the run, before we did. */
	if (internet->helper > 0 && spawn_is_ending(internet->helper)) {
		struct error why;

		error_fill(&why, ERR_HELPER_FAILED, "the process of the fake internet has ended");
		run_outcome_note_fault(&episode->outcome, &why);
	}
	stop_listening(internet);
	relays_close(internet);
	if (is_owed)
		series_search(internet);
	note_late_stop(internet);
	loop_stop(episode->runtime.loop);
	flood_summarise(internet);
}

void internet_close(struct episode *episode)
{
	struct internet *internet = MOVE(episode->runtime.internet, NULL);

	if (!internet)
		return;
	stop_listening(internet);
	if (internet->helper > 0)
		(void)spawn_wait(internet->helper);
	services_close(internet);
	git_close(internet);
	drop_fd(&internet->handover);
	buffer_free(&internet->authority);
	json_decref(internet->names);
	json_decref(internet->git_passwords);
	json_decref(internet->stored);
	drop_packages(&internet->packages);
	series_free(internet);
	pieces_free(internet->pieces);
	free(internet);
}
