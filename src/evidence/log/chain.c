#include "evidence/log/chain.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

void chain_add_start(const struct chain *chain, struct buffer *out)
{
	buffer_printf(out, "{\"seq\":%" PRIu64 ",\"prev\":\"%s\",", chain->seq,
		      hash_to_hex(chain->prev).text);
}

void chain_add_line(struct chain *chain, struct buffer *out, const char *ts, const char *type,
		    const json_t *members)
{
	size_t start = out->length;

	chain_add_start(chain, out);
	buffer_printf(out, "\"ts\":\"%s\",\"type\":\"%s\"", ts, type);
	if (json_object_size(members)) {
		size_t brace = out->length;

		json_add_compact(out, members);
		out->data[brace] = ',';
	} else {
		buffer_add_char(out, '}');
	}
	chain->seq++;
	chain->prev = hash_bytes(out->data + start, out->length - start);
	buffer_add_char(out, '\n');
}

struct cursor {
	const char *at, *end;
};

static bool take_literal(struct cursor *cursor, const char *literal)
{
	size_t length = strlen(literal);

	if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, literal, length) != 0)
		return false;
	cursor->at += length;
	return true;
}

static bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

static bool take_number(struct cursor *cursor, uint64_t *number)
{
	enum { MOST_DIGITS = 18 };
	const char *first = cursor->at;

	*number = 0;
	while (cursor->at < cursor->end && cursor->at - first < MOST_DIGITS &&
	       is_digit(*cursor->at))
		*number = *number * 10 + (uint64_t)(*cursor->at++ - '0');
	return cursor->at > first && (*first != '0' || cursor->at == first + 1);
}

/* Copies the text up to the next quote. */
static bool take_text(struct cursor *cursor, char *text, size_t size)
{
	size_t left = (size_t)(cursor->end - cursor->at);
	const char *quote = memchr(cursor->at, '"', left < size ? left : size);

	if (!quote)
		return false;

	size_t length = (size_t)(quote - cursor->at);

	memcpy(text, cursor->at, length);
	text[length] = '\0';
	cursor->at = quote + 1;
	return length > 0 && strlen(text) == length;
}

static bool is_timestamp(const char *text)
{
	static const char shape[TIMESTAMP_SIZE] = "0000-00-00T00:00:00.000000Z";

	for (size_t i = 0; i < sizeof(shape); i++)
		if (shape[i] == '0' ? !is_digit(text[i]) : text[i] != shape[i])
			return false;
	return true;
}

static bool is_type(const char *text)
{
	while (isalnum((unsigned char)*text) || *text == '.' || *text == '-' || *text == '_')
		text++;
	return !*text;
}

bool chain_read_head(const struct line *line, struct chain_head *head)
{
	struct cursor cursor = { line->bytes, line->bytes + line->length };

	return take_literal(&cursor, "{\"seq\":") && take_number(&cursor, &head->seq) &&
	       take_literal(&cursor, ",\"prev\":\"") &&
	       take_text(&cursor, head->prev.text, sizeof(head->prev.text)) &&
	       strlen(head->prev.text) == DIGEST_HEX_SIZE - 1 &&
	       take_literal(&cursor, ",\"ts\":\"") &&
	       take_text(&cursor, head->ts, sizeof(head->ts)) && is_timestamp(head->ts) &&
	       take_literal(&cursor, ",\"type\":\"") &&
	       take_text(&cursor, head->type, sizeof(head->type)) && is_type(head->type) &&
	       cursor.end[-1] == '}';
}

json_t *chain_parse(const struct line *line, struct chain_head *head)
{
	json_t *value = NULL;
	struct error ignored;

	if (!chain_read_head(line, head) ||
	    !json_parse(line->bytes, line->length, &value, &ignored))
		return NULL;
	return value;
}

bool chain_expects(const struct chain *chain, const struct chain_head *head)
{
	return head->seq == chain->seq &&
	       strcmp(head->prev.text, hash_to_hex(chain->prev).text) == 0;
}

struct chain chain_after(const struct line *line, const struct chain_head *head)
{
	return (struct chain){ head->seq + 1, hash_bytes(line->bytes, line->length) };
}

/* A changed line has a wholly different hash, so a `prev` that is mostly right was itself edited.
 */
static bool prev_was_edited(const struct chain *chain, const struct chain_head *head)
{
	struct hash_hex wanted = hash_to_hex(chain->prev);
	size_t same = 0;

	for (size_t i = 0; wanted.text[i]; i++)
		same += wanted.text[i] == head->prev.text[i];
	return chain->seq == 0 || same >= DIGEST_HEX_SIZE / 2;
}

void chain_blame(const struct chain *chain, const struct chain_head *head, const char *file,
		 uint64_t number, struct problems *problems)
{
	if (!head)
		problems_add(problems, file, number, "the line is malformed");
	else if (head->seq != chain->seq)
		problems_add(problems, file, number,
			     "seq is %" PRIu64 " where %" PRIu64
			     " belongs: lines were changed, removed, reordered or added",
			     head->seq, chain->seq);
	else if (prev_was_edited(chain, head))
		problems_add(problems, file, number, "prev is not the hash of the line before");
	else
		problems_add(problems, file, number - 1,
			     "the line was changed: its hash is not the prev of the next");
}
