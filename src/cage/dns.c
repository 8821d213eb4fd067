#include "cage/dns.h"

#include <string.h>

#include "cage/layout.h"

#define HEADER_BYTES 12
#define QUESTION_TAIL_BYTES 4
#define MAX_LABEL 63

/* Each label's length becomes a dot, so the name is never longer than the datagram. */
static size_t read_question(struct dns_query *query)
{
	const uint8_t *bytes = query->bytes;
	size_t at = HEADER_BYTES, filled = 0;

	query->name[0] = '\0';
	while (at < query->size && bytes[at] != 0) {
		size_t length = bytes[at++];

		if (length > MAX_LABEL || at + length > query->size ||
		    memchr(bytes + at, 0, length))
			return 0;
		if (filled > 0)
			query->name[filled++] = '.';
		memcpy(query->name + filled, bytes + at, length);
		filled += length;
		query->name[filled] = '\0';
		at += length;
	}
	at += 1 + QUESTION_TAIL_BYTES;
	return at <= query->size ? at : 0;
}

bool dns_receive(int resolver, struct dns_query *query)
{
	struct sockaddr_in sender = { 0 };
	uint8_t datagram[sizeof(sender) + DNS_MAX_BYTES];
	ssize_t size = recvfrom(resolver, datagram, sizeof(datagram), MSG_DONTWAIT,
				(struct sockaddr *)&sender, &(socklen_t){ sizeof(sender) });

	query->is_carried = sender.sin_family != AF_INET;

	size_t start = query->is_carried ? sizeof(sender) : 0;

	if (size < (ssize_t)start)
		return false;
	query->size = (size_t)size - start < DNS_MAX_BYTES ? (size_t)size - start : DNS_MAX_BYTES;
	memcpy(&query->asker, query->is_carried ? (void *)datagram : &sender, sizeof(sender));
	memcpy(query->bytes, datagram + start, query->size);
	query->question_end = read_question(query);
	return true;
}

void dns_answer(int resolver, const struct dns_query *query, uint32_t address)
{
	static const uint8_t ipv4_question[QUESTION_TAIL_BYTES] = { 0, 1, 0, 1 };
	/* The question's own name; its type and class; 300 seconds; four bytes. */
	static const uint8_t record[] = { 0xc0, HEADER_BYTES, 0, 1, 0, 1, 0, 0, 1, 44, 0, 4 };
	OWNED(buffer) struct buffer reply = { 0 };
	size_t end = query->question_end;

	if (end == 0)
		return;

	const uint8_t *tail = query->bytes + end - QUESTION_TAIL_BYTES;
	bool has_record = address && memcmp(tail, ipv4_question, QUESTION_TAIL_BYTES) == 0;
	/* After the query's id: the flags, with "no such name" as 3, and the four counts. */
	const uint8_t header[] = { 0x81, address ? 0x80 : 0x83, 0, 1, 0, has_record, 0, 0, 0, 0 };

	buffer_add(&reply, query->bytes, end);
	memcpy(reply.data + 2, header, sizeof(header));
	if (has_record) {
		buffer_add(&reply, record, sizeof(record));
		buffer_add(&reply, &(uint32_t){ htonl(address) }, sizeof(address));
	}

	struct sockaddr_in asker = query->asker;
	struct iovec parts[] = { { &asker, sizeof(asker) }, { reply.data, reply.length } };
	const struct msghdr carried = { .msg_iov = parts, .msg_iovlen = 2 };
	const struct msghdr direct = { &asker, sizeof(asker), parts + 1, 1 };

	(void)sendmsg(resolver, query->is_carried ? &carried : &direct,
		      MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool dns_names_this_host(const char *name)
{
	if (string_ends(name, ".ip6.arpa"))
		return string_is(name + strspn(name, "0."), "ip6.arpa");
	return string_ends(name, ".127.in-addr.arpa") || string_is(name, "0.0.0.0.in-addr.arpa") ||
	       string_is(name, "localhost") || string_is(name, JAIL_HOSTNAME);
}
