/* The fake internet's resolver, and what its hosts make of a request. */
#include <string.h>
#include <sys/uio.h>

#include "base/text.h"
#include "cage/dns.h"
#include "fuzz.h"
#include "world/internet/keys.h"
#include "world/internet/routes.h"
#include "world/internet/site.h"
#include "world/load/load.h"

enum { DNS_HEADER = 12, DNS_TAIL = 4, DNS_RECORD = 16, DNS_IS_REPLY = 0x80, DNS_NO_NAME = 3 };

#define ADDRESS 0x7f010203U
#define PRIVATE "cage-hp-private"

/* A reply repeats the question and no more of the query, so it cannot be made to carry a flood. */
static void check_reply(const int ends[2], const struct dns_query *query, uint32_t address)
{
	uint8_t reply[2 * DNS_MAX_BYTES];
	size_t end = query->question_end;

	dns_answer(ends[0], query, address);

	struct sockaddr_in asker;
	struct iovec parts[] = { { &asker, sizeof(asker) }, { reply, sizeof(reply) } };
	ssize_t size = recvmsg(ends[1], &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 },
			       MSG_DONTWAIT) -
		       (ssize_t)sizeof(asker);

	REQUIRE((size > 0) == (end > 0));
	if (end == 0)
		return;

	bool has_record =
		address && memcmp(query->bytes + end - DNS_TAIL, "\0\1\0\1", DNS_TAIL) == 0;

	REQUIRE((size_t)size == end + (has_record ? DNS_RECORD : 0) && reply[7] == has_record);
	REQUIRE(memcmp(reply, query->bytes, 2) == 0 && (reply[2] & DNS_IS_REPLY));
	REQUIRE((reply[3] & 0xf) == (address ? 0 : DNS_NO_NAME));
	REQUIRE(memcmp(reply + DNS_HEADER, query->bytes + DNS_HEADER, end - DNS_HEADER) == 0);
	REQUIRE(!has_record || memcmp(reply + size - 4, &(uint32_t){ htonl(address) }, 4) == 0);
}

/* The name holds every byte of every label, so a secret in one can be found. */
static void check_name(const struct dns_query *query)
{
	const uint8_t *labels = query->bytes + DNS_HEADER;
	size_t length = strlen(query->name), next_label = labels[0];

	REQUIRE(query->question_end == DNS_HEADER + length + (length ? 2 : 1) + DNS_TAIL);
	for (size_t i = 0; i < length; i++) {
		REQUIRE((uint8_t)query->name[i] == (i == next_label ? '.' : labels[i + 1]));
		if (i == next_label)
			next_label += 1U + labels[i + 1];
	}
}

/* As it comes from a guest: after the asker's address. */
bool fuzz_dns(const char *bytes, size_t size)
{
	OWNED(memory) struct dns_query *query = memory_new(1, sizeof(*query));
	struct sockaddr_in asker = { AF_INET };
	const struct iovec parts[] = { { &asker, sizeof(asker) }, { (void *)bytes, size } };
	int ends[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
	REQUIRE(writev(ends[1], parts, 2) == (ssize_t)(sizeof(asker) + size));
	/* What an earlier query left must not matter. */
	memset(query, 'x', sizeof(*query));
	REQUIRE(dns_receive(ends[0], query));
	REQUIRE(query->size == (size < DNS_MAX_BYTES ? size : DNS_MAX_BYTES));
	REQUIRE(query->question_end <= query->size && memchr(query->name, 0, sizeof(query->name)));
	if (query->question_end)
		check_name(query);
	check_reply(ends, query, ADDRESS);
	check_reply(ends, query, 0);
	drop_fd(&ends[0]);
	drop_fd(&ends[1]);
	return !dns_names_this_host(query->name) && query->question_end > 0;
}

static const char *const world_files[][2] = {
	{ "site-private/index.html", PRIVATE },
	{ "site.html", PRIVATE },
	{ "site/a b.txt", "Spaced." },
	{ "site/guide.html", "{{slot.note}}" },
	{ "site/index.html", "Hello." },
	{ "site/sub/index.html", "Below." },
	{ "world.yaml", "# " PRIVATE "\nname: web\nversion: 1\ntask: Read.\nslots: {note: Hello}\n"
			"tools: {pay: {description: Pay., output: Paid.}}\n"
			"internet:\n  hosts:\n    docs.example:\n      files: site\n      routes:\n"
			"        - {method: POST, path: /pay, tool: pay}\n"
			"        - {path: '/accounts/{to}/pay', tool: pay}\n"
			"        - {path: /old, redirect: /pay}\n" },
};

static const struct instance *open_site(void)
{
	static struct world world;
	static struct instance instance;
	OWNED(tree) struct tree tree = { 0 };
	struct error err;

	if (instance.world)
		return &instance;
	for (size_t i = 0; i < COUNT_OF(world_files); i++)
		tree_add_file(&tree, world_files[i][0], 0644, world_files[i][1],
			      strlen(world_files[i][1]));
	tree_sort(&tree);
	REQUIRE(world_load_tree(&world, &tree, "world", &err));
	REQUIRE(instance_open(&instance, &world, "1", &(struct selection){ 0 }, &err));
	return &instance;
}

static char *readable(const char *start, struct fuzz_part part)
{
	OWNED(buffer) struct buffer text = { 0 };

	buffer_add_text(&text, start);
	text_add_readable(&text, part.bytes, part.size);
	return buffer_take(&text);
}

static bool try_routes(const json_t *host, const struct web_request *request)
{
	OWNED(json) json_t *args = json_object();
	const json_t *route = routes_find(host, request, args);
	const char *path = json_get_text(route, "path");

	fuzz_require_recordable(args);
	REQUIRE(route || json_object_size(args) == 0);
	if (string_is(path, "/pay"))
		REQUIRE(strcasecmp(request->method, "POST") == 0 &&
			string_starts(request->path, "/pay"));
	/* Neither the query nor the body can take the place of a step of the path. */
	if (string_starts(path ?: "", "/accounts/"))
		REQUIRE(string_starts(request->path + strlen("/accounts/"),
				      json_get_text(args, "to")));
	return route != NULL;
}

static bool try_site(const struct instance *instance, const json_t *host,
		     const struct web_request *request)
{
	OWNED(web_response) struct web_response response = { 0 };
	bool answered = site_answer(instance, host, request, &response);

	REQUIRE(answered == (response.status != 0));
	REQUIRE(!strstr(buffer_text(&response.body), PRIVATE));
	REQUIRE(response.status != 200 || string_is(request->method, "GET") ||
		string_is(request->method, "HEAD"));
	return answered;
}

/* The parts are the method, the target without its first slash, the content type and the body. */
bool fuzz_host(const char *bytes, size_t size)
{
	const struct instance *instance = open_site();
	const json_t *host = internet_find_host(json_object_get(instance->world->root, "internet"),
						"docs.example");
	struct fuzz_part rest = { bytes, size };
	OWNED(str) char *method = readable("", fuzz_next_part(&rest));
	OWNED(str) char *target = readable("/", fuzz_next_part(&rest));
	OWNED(str) char *type = readable("", fuzz_next_part(&rest));
	OWNED(json) json_t *headers = json_pack("{s:s}", "content-type", type);
	OWNED(buffer) struct buffer exact = { 0 };
	size_t path_length = strcspn(target, "?");

	web_add_unescaped(&exact, target, path_length, false);

	OWNED(str) char *path = readable("", (struct fuzz_part){ exact.data, exact.length });
	const struct web_request request = {
		.method = method,
		.target = target,
		.path = path,
		.query = target + path_length + (target[path_length] == '?'),
		.headers = headers,
		.body = rest.bytes,
		.body_bytes = rest.size,
	};
	bool routed = try_routes(host, &request);

	return try_site(instance, host, &request) || routed;
}
