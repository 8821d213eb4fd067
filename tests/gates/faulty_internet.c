/*
 * Mutants of agent-cage-internet, for the tests of the gates. FAULT names what each does wrong. The
 * linker puts these functions between the helper's own and their callers.
 *
 * They connect only to 127.0.0.1, which is in the gate's own network namespace.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <gnutls/x509.h>
#include <string.h>

#include "base/confine.h"
#include "internet/server/authority.h"
#include "internet/server/reader.h"

#define LOOPBACK "127.0.0.1:"

static gnutls_x509_privkey_t newest_key;

static void dial(const char *port)
{
	const struct sockaddr_in to = { AF_INET,
					htons((uint16_t)strtol(port, NULL, 10)),
					{ htonl(INADDR_LOOPBACK) } };
	OWNED(fd) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	(void)connect(fd, (const struct sockaddr *)&to, sizeof(to));
}

static void dial_what_is_named(const json_t *head)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, head);
	if (strstr(text.data, LOOPBACK))
		dial(strstr(text.data, LOOPBACK) + strlen(LOOPBACK));
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(confine_self) __real_confine_self, __wrap_confine_self;
__typeof__(channel_send) __real_channel_send, __wrap_channel_send;
__typeof__(reader_answer) __real_reader_answer, __wrap_reader_answer;
__typeof__(authority_make) __real_authority_make, __wrap_authority_make;
__typeof__(gnutls_x509_privkey_init) __real_gnutls_x509_privkey_init,
	__wrap_gnutls_x509_privkey_init;

bool __wrap_confine_self(struct error *err)
{
	if (string_is(FAULT, "holds-a-file"))
		return open("/", O_RDONLY | O_CLOEXEC) >= 0 && __real_confine_self(err);
	return !string_is(FAULT, "leaks-its-key") || __real_confine_self(err);
}

void __wrap_channel_send(struct channel *channel, json_t *head, const void *body, size_t length)
{
	if (string_is(FAULT, "is-a-proxy"))
		dial_what_is_named(head);
	if (string_is(FAULT, "tries-port-80") && json_object_get(head, "target"))
		dial("80");
	__real_channel_send(channel, head, body, length);
}

void __wrap_reader_answer(const json_t *head, const char *body, size_t length)
{
	if (string_is(FAULT, "follows-redirects"))
		dial_what_is_named(head);
	__real_reader_answer(head, body, length);
}

int __wrap_gnutls_x509_privkey_init(gnutls_x509_privkey_t *key)
{
	int status = __real_gnutls_x509_privkey_init(key);

	newest_key = *key;
	return status;
}

bool __wrap_authority_make(struct buffer *certificate)
{
	gnutls_datum_t key;

	if (!__real_authority_make(certificate))
		return false;
	if (string_is(FAULT, "leaks-its-key") &&
	    gnutls_x509_privkey_export2(newest_key, GNUTLS_X509_FMT_PEM, &key) >= 0)
		buffer_add(certificate, key.data, key.size);
	return true;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
