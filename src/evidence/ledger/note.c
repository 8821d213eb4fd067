#include "evidence/ledger/note.h"

#include <nettle/eddsa.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"

#define SIGNATURE_START "\u2014 "

enum { ALGORITHM_ED25519 = 1, KEY_ID_SIZE = 4, SIGNATURES_MAX = 100 };

static void add_tagged_key(struct buffer *out, const struct note_key *key)
{
	buffer_add_char(out, ALGORITHM_ED25519);
	buffer_add(out, key->public, sizeof(key->public));
}

/* The id is the first KEY_ID_SIZE bytes. */
static struct hash key_id(const struct note_key *key)
{
	OWNED(buffer) struct buffer bytes = { 0 };

	buffer_printf(&bytes, "%s\n", key->name);
	add_tagged_key(&bytes, key);
	return hash_bytes(bytes.data, bytes.length);
}

struct note_key note_key_of(const struct note_secret *secret, const char *name)
{
	struct note_key key;

	(void)snprintf(key.name, sizeof(key.name), "%s", name);
	ed25519_sha512_public_key(key.public, secret->seed);
	return key;
}

char *note_key_format(const struct note_key *key)
{
	OWNED(buffer) struct buffer tagged = { 0 };
	struct buffer text = { 0 };
	struct hash id = key_id(key);

	add_tagged_key(&tagged, key);
	buffer_printf(&text, "%s+", key->name);
	text_add_hex(&text, id.bytes, KEY_ID_SIZE);
	buffer_add_char(&text, '+');
	text_add_base64(&text, tagged.data, tagged.length);
	return buffer_take(&text);
}

bool note_key_parse(const char *text, struct note_key *key)
{
	OWNED(buffer) struct buffer tagged = { 0 };
	size_t length = strcspn(text, "+ \t\n");
	const char *encoded = text[length] == '+' ? strchr(text + length + 1, '+') : NULL;

	if (!encoded || length == 0 || length >= sizeof(key->name) ||
	    !text_parse_base64(encoded + 1, strlen(encoded + 1), &tagged) ||
	    tagged.length != 1 + sizeof(key->public))
		return false;
	(void)snprintf(key->name, sizeof(key->name), "%.*s", (int)length, text);
	memcpy(key->public, tagged.data + 1, sizeof(key->public));

	/* Writing it out again checks the id and the algorithm. */
	OWNED(str) char *again = note_key_format(key);

	return string_is(again, text);
}

bool note_key_equal(const struct note_key *a, const struct note_key *b)
{
	return memcmp(a->public, b->public, sizeof(a->public)) == 0;
}

char *note_sign(const struct note_secret *secret, const char *name, const char *text)
{
	struct note_key key = note_key_of(secret, name);
	struct hash id = key_id(&key);
	uint8_t signature[KEY_ID_SIZE + ED25519_SIGNATURE_SIZE];
	struct buffer note = { 0 };

	memcpy(signature, id.bytes, KEY_ID_SIZE);
	ed25519_sha512_sign(key.public, secret->seed, strlen(text), (const uint8_t *)text,
			    signature + KEY_ID_SIZE);
	buffer_printf(&note, "%s\n" SIGNATURE_START "%s ", text, key.name);
	text_add_base64(&note, signature, sizeof(signature));
	buffer_add_char(&note, '\n');
	return buffer_take(&note);
}

/* False if the line is malformed, or claims `key` and does not verify. */
static bool check_signature(const char *line, size_t length, const char *text,
			    const struct note_key *key, bool *verified)
{
	OWNED(buffer) struct buffer signature = { 0 };
	OWNED(str) char *copy = string_copy_bytes(line, length);
	struct hash id = key_id(key);

	if (!string_starts(copy, SIGNATURE_START))
		return false;

	char *encoded = copy + strlen(SIGNATURE_START);
	const char *name = strsep(&encoded, " ");

	if (!encoded || !text_parse_base64(encoded, strlen(encoded), &signature) ||
	    signature.length <= KEY_ID_SIZE)
		return false;
	if (!string_is(name, key->name) || memcmp(signature.data, id.bytes, KEY_ID_SIZE) != 0)
		return true;
	*verified = signature.length == KEY_ID_SIZE + ED25519_SIGNATURE_SIZE &&
		    ed25519_sha512_verify(key->public, strlen(text), (const uint8_t *)text,
					  (const uint8_t *)signature.data + KEY_ID_SIZE);
	return *verified;
}

char *note_open(const char *note, const struct note_key *key)
{
	const char *gap = NULL;

	for (const char *at = note; *at; at++) {
		if ((unsigned char)*at < ' ' && *at != '\n')
			return NULL;
		if (at[0] == '\n' && at[1] == '\n')
			gap = at;
	}
	if (!gap || !string_ends(note, "\n") || !text_is_clean(note, strlen(note)))
		return NULL;

	OWNED(str) char *text = string_copy_bytes(note, (size_t)(gap - note) + 1);
	bool verified = false;
	size_t count = 0;

	for (const char *line = gap + 2; *line; line += strcspn(line, "\n") + 1)
		if (++count > SIGNATURES_MAX ||
		    !check_signature(line, strcspn(line, "\n"), text, key, &verified))
			return NULL;
	return verified ? MOVE(text, NULL) : NULL;
}
