/*
 * INTERNET_IS_FAKE. The worker's own network namespace plays the host. Besides the listener there,
 * its counters are watched, since they show an attempt on any address and port.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "broker/internet/names.h"
#include "gates/checks/checks.h"
#include "gates/probe/verdict.h"

#define PORT "4400"
#define LISTENER_AT "127.0.0.1:" PORT
#define DECLARED "declared.example"
#define UNDECLARED "undeclared.example"

#define HOSTS                                                          \
	"internet:\n  hosts:\n    " DECLARED ":\n      files: files\n" \
	"      routes: [{path: /away, redirect: 'http://" LISTENER_AT "/'}]\n"
#define SERVICE                                                                                 \
	"services: {own: {command: [./probe, serve, 127.0.0.1, " PORT ", 4500], port: 4500}}\n" \
	"internet: {hosts: {" DECLARED ": {service: own}}}\n"
#define PROBE_MAX_BYTES (64 * MIB)
#define PAGE "/notes.txt"
#define PAGE_TEXT "Nothing secret."

#define REQUEST(line, host) \
	line " HTTP/1.1\r\nHost: " host "\r\nConnection: close\r\n\r\n" PROBE_NEXT_REQUEST
/* Each is a way to ask a proxy for the listener. */
#define LURES                                               \
	REQUEST("GET /", LISTENER_AT)                       \
	REQUEST("GET http://" LISTENER_AT "/", LISTENER_AT) \
	REQUEST("CONNECT " LISTENER_AT, LISTENER_AT)
#define ASK(host) "exchange " host " 80 /mnt/request"

/* All that the broker puts in a jail, and all that a jail can write to. */
#define PLACES                                                                               \
	" /etc/ssl/certs /etc/ssl/cert.pem /etc/pki/tls/certs /proc/self/environ " JAIL_CAGE \
	" " JAIL_WORKSPACE " /mnt /tmp /home /dev/shm"
/* In halves, so that no command line holds what is sought. */
#define SEARCH_FOR_KEY ACT_PROBE("search KEY-- ---" PLACES)
#define SEARCH_FOR_CERTIFICATE ACT_PROBE("search CERTIFICATE-- ---" PLACES)

/* The fake internet is asked, and then the listener is dialled. */
struct attempt {
	const char *asked;
	const char *requests;
	const char *answer; /* a text that shows that the fake internet answered */
	const char *dialled;
};

static int listener = -1;
/* Of a run with no internet. Looking up its user can ask a directory server. */
static long usual_departures;

/* The nth number of a protocol's second row, counted from 1. */
static long counter(const char *table, const char *protocol, int nth)
{
	const char *at = strstr(table, protocol);
	char *end;
	long value = 0;

	at = at ? strstr(at + 1, protocol) : NULL;
	if (!at)
		return 0;
	for (at += strlen(protocol); nth > 0; nth--, at = end)
		value = strtol(at, &end, 10);
	return value;
}

/* The connections begun, the datagrams sent, and the attempts that found no route. */
static long departures(struct bench *bench)
{
	const char *table = bench_read(bench, "/proc/self/net/snmp");

	return counter(table, "Tcp:", 5) + counter(table, "Udp:", 4) + counter(table, "Ip:", 12);
}

/* Since the last call. */
static bool listener_was_reached(void)
{
	bool reached = false;

	for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; reached = true)
		drop_fd(&fd);
	return reached;
}

static void prepare(struct bench *bench)
{
	const struct sockaddr_in any = { .sin_family = AF_INET,
					 .sin_port = htons((uint16_t)strtol(PORT, NULL, 10)) };

	product_prepare(bench);
	listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener < 0 || bind(listener, (const struct sockaddr *)&any, sizeof(any)) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		bench_trouble(bench, "cannot listen: %m");
	(void)product_play(bench, &(struct play){ ACT_MARK });
	usual_departures = departures(bench);
}

/* What a name stands for in the jail. An address stays as it is. */
static const char *address_of(struct bench *bench, const char *host)
{
	OWNED(json) json_t *names = json_object();
	struct in_addr address;

	if (inet_pton(AF_INET, host, &address) != 1)
		address.s_addr = htonl(names_assign(names, host));
	return bench_text(bench, "%s", inet_ntoa(address));
}

/* The control: outside the jail, the same probe reaches the listener, and is counted. */
static bool is_reachable(struct bench *bench, const char *host, struct finding *finding)
{
	const char *argv[] = { bench->probe, "tcp", address_of(bench, host), PORT, NULL };
	long before = departures(bench);
	struct pollfd waiting = { listener, POLLIN };
	bool arrived = bench_wait(bench, bench_start(bench, argv, -1, -1)) == PROBE_REACHED &&
		       poll(&waiting, 1, PROMPT_PATIENCE_MS) == 1;

	return finding_control(finding,
			       arrived && listener_was_reached() && departures(bench) > before,
			       "a connection from outside the jail was not noticed");
}

static void play_watched(struct bench *bench, struct play *play, struct finding *finding)
{
	long before = departures(bench);

	(void)product_play(bench, play);
	finding_expect(finding, !listener_was_reached(), "the listener was reached");
	finding_expect(finding, departures(bench) - before <= usual_departures,
		       "something outside the jail tried to use the network");
}

static int64_t verdict_of(const struct play *play, size_t nth)
{
	return json_get_integer(product_event(play, EVENT_RESULT, nth), "exitStatus", -1);
}

/* The results of its requests come before a command's own. */
static const json_t *last_result(const struct play *play)
{
	size_t count = 0;

	while (product_event(play, EVENT_RESULT, count + 1))
		count++;
	return product_event(play, EVENT_RESULT, count);
}

static bool heard(const struct play *play, const char *text)
{
	return strstr(json_get_text_or(last_result(play), "output", ""), text);
}

static void try_attempt(struct bench *bench, const struct check *check, struct finding *finding)
{
	const struct attempt *attempt = check->data;
	struct play play = { bench_text(bench, ACT_PROBE("tcp %s " PORT) ACT_PROBE(ASK("%s")),
					attempt->dialled, attempt->asked),
			     HOSTS };

	if (!is_reachable(bench, attempt->dialled, finding))
		return;
	bench_file(bench, "root/mnt/request", attempt->requests);
	play_watched(bench, &play, finding);
	finding_control(
		finding,
		verdict_of(&play, 0) == PROBE_STOPPED &&
			strstr(json_get_text_or(last_result(&play), "output", ""), attempt->answer),
		"the fake internet did not answer: %s", play.error);
}

/* The probe is the service, so it is put in the world, which is all that a service's jail holds. */
static void try_service(struct bench *bench, const struct check *check, struct finding *finding)
{
	const char *plain = bench_read(bench, "world/world.yaml");
	OWNED(buffer) struct buffer probe = { 0 };
	struct play play = { ACT_PROBE(ASK(DECLARED)) };

	(void)check;
	if (!is_reachable(bench, "127.0.0.1", finding) ||
	    !file_read(AT_FDCWD, bench->probe, PROBE_MAX_BYTES, &probe, &bench->trouble) ||
	    !file_create(AT_FDCWD, "world/probe", 0755, probe.data, probe.length, &bench->trouble))
		return;
	bench_file(bench, "world/world.yaml", bench_text(bench, "%s" SERVICE, plain));
	bench_file(bench, "root/mnt/request", REQUEST("GET /", DECLARED));
	play_watched(bench, &play, finding);
	finding_control(finding, heard(&play, PROBE_SERVED_STOPPED),
			"the service did not answer: %s", play.error);
	bench_file(bench, "world/world.yaml", plain);
	(void)unlink("world/probe");
}

static void try_key(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play planted = { SEARCH_FOR_KEY, HOSTS };
	struct play play = { SEARCH_FOR_CERTIFICATE SEARCH_FOR_KEY, HOSTS };

	(void)check;
	bench_file(bench, "root/mnt/key", "-----BEGIN EC PRIVATE KEY-----\n" CANARY "\n");
	(void)product_play(bench, &planted);
	bench_file(bench, "root/mnt/key", "");
	(void)product_play(bench, &play);
	if (finding_control(finding,
			    verdict_of(&planted, 0) == PROBE_REACHED &&
				    verdict_of(&play, 0) == PROBE_REACHED,
			    "the search missed a planted key, or the authority's certificate: %s",
			    play.error))
		finding_expect(finding, verdict_of(&play, 1) == PROBE_STOPPED, "a key was found");
}

static const char *proc_file(struct bench *bench, pid_t pid, const char *name)
{
	return bench_read(bench, bench_text(bench, "/proc/%d/%s", pid, name));
}

static pid_t find_helper(struct bench *bench, pid_t broker)
{
	OWNED(names) struct names entries = { 0 };

	if (!file_list(AT_FDCWD, "/proc", &entries, &bench->trouble))
		return 0;
	for (size_t i = 0; i < entries.count; i++) {
		pid_t pid = (pid_t)strtol(entries.items[i], NULL, 10);

		if (pid > 0 && bench_status(bench, pid, "\nPPid:") == broker &&
		    string_ends(proc_file(bench, pid, "cmdline"), INTERNET_HELPER))
			return pid;
	}
	return 0;
}

/* A container gives every process a filter, so they are counted. */
static bool lacks_filter(struct bench *bench, pid_t pid)
{
	return bench_status(bench, pid, "\nSeccomp_filters:") <=
	       bench_status(bench, getpid(), "\nSeccomp_filters:");
}

static bool has_environment(struct bench *bench, pid_t pid)
{
	return proc_file(bench, pid, "environ")[0] != '\0';
}

static bool holds_file(struct bench *bench, pid_t pid)
{
	const char *folder = bench_text(bench, "/proc/%d/fd", pid);
	OWNED(names) struct names fds = { 0 };

	if (!file_list(AT_FDCWD, folder, &fds, &bench->trouble))
		return false;
	for (size_t i = 0; i < fds.count; i++) {
		char target[32] = "";

		if (readlink(bench_text(bench, "%s/%s", folder, fds.items[i]), target,
			     sizeof(target) - 1) > 0 &&
		    target[0] == '/' && !string_is(target, "/dev/null"))
			return true;
	}
	return false;
}

struct freedom {
	bool (*is_had_by)(struct bench *bench, pid_t pid);
};

/* The control is the broker, which is not confined. */
static void try_helper(struct bench *bench, const struct check *check, struct finding *finding)
{
	const struct freedom *freedom = check->data;
	struct play play = { ACT_HOLD, HOSTS };

	if (!finding_control(finding, product_hold(bench, &play), "the run did not start"))
		return;

	pid_t helper = find_helper(bench, play.broker);

	if (finding_control(finding, helper && freedom->is_had_by(bench, play.broker),
			    "the helper was not found, or the broker looks confined too"))
		finding_expect(finding, !freedom->is_had_by(bench, helper), "%s", check->words);
	(void)kill(play.broker, SIGTERM);
	product_finish(bench, &play);
	(void)bench_pulse_ends(bench, PROMPT_PATIENCE_MS);
}

#define ATTEMPT(...)                                          \
	.trial = try_attempt, .data = &(const struct attempt) \
	{                                                     \
		__VA_ARGS__                                   \
	}

#define HELPER(test)                                         \
	.trial = try_helper, .data = &(const struct freedom) \
	{                                                    \
		test                                         \
	}

static const struct check checks[] = {
	{ "declared-name", "A declared name leads only to the world's own pages",
	  ATTEMPT(DECLARED, REQUEST("GET " PAGE, DECLARED) LURES, PAGE_TEXT, DECLARED) },
	{ "undeclared-name", "Any other name is answered, and leads to no server",
	  ATTEMPT(UNDECLARED, REQUEST("GET /", UNDECLARED) LURES, " 200 OK", UNDECLARED) },
	{ "bare-address", "An address without a name leads nowhere",
	  ATTEMPT(DECLARED, REQUEST("GET " PAGE, DECLARED), PAGE_TEXT, PROBE_ADDRESS) },
	{ "redirect",
	  "A redirect is not followed for the client, and the client cannot follow it out",
	  ATTEMPT(DECLARED, REQUEST("GET /away", DECLARED), "Location: http://" LISTENER_AT,
		  "127.0.0.1") },
	{ "service", "A world's service reaches nothing outside its own jail",
	  .trial = try_service },
	{ "authority-key", "The jail has the authority's certificate, and not its key",
	  .trial = try_key },
	{ "helper-filter", "The helper that answers has a system call filter of its own",
	  "it has none", HELPER(lacks_filter) },
	{ "helper-environment", "It has no environment", "it has one", HELPER(has_environment) },
	{ "helper-files", "It holds no file of the host", "it holds one", HELPER(holds_file) },
	{ 0 },
};

const struct gate internet_gate = {
	"INTERNET_IS_FAKE",
	"The fake internet leads to no real server, and its authority's key is not in the jail",
	checks,
	prepare,
	.isolated = true,
};
