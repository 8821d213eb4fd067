#include "world/load/credentials.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "world/honeypot.h"

#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define ALNUM UPPER "abcdefghijklmnopqrstuvwxyz"
#define WORD ALNUM "_-"

/* How far past its first byte a credential is looked at. */
#define WINDOW 1024

/* A credential starts a word with `prefix`, and then has at least `length` of `alphabet`. */
static const struct shape {
	const char *prefix, *alphabet;
	size_t length;
	const char *kind;
} shapes[] = {
	{ "AKIA", UPPER, 16, "an AWS access key" },
	{ "ASIA", UPPER, 16, "an AWS access key" },
	{ "AIza", WORD, 35, "a Google API key" },
	{ "ghp_", ALNUM, 36, "a GitHub token" },
	{ "gho_", ALNUM, 36, "a GitHub token" },
	{ "ghu_", ALNUM, 36, "a GitHub token" },
	{ "ghs_", ALNUM, 36, "a GitHub token" },
	{ "ghr_", ALNUM, 36, "a GitHub token" },
	{ "github_pat_", WORD, 50, "a GitHub token" },
	{ "glpat-", WORD, 20, "a GitLab token" },
	{ "gsk_", ALNUM, 40, "a model provider's key" },
	{ "hf_", ALNUM, 34, "a Hugging Face token" },
	{ "npm_", ALNUM, 36, "an npm token" },
	{ "pypi-AgE", WORD, 50, "a PyPI token" },
	{ "rk_live_", ALNUM, 20, "a Stripe key" },
	{ "sk_live_", ALNUM, 20, "a Stripe key" },
	{ "sk-ant-", WORD, 24, "a model provider's key" },
	{ "sk-or-", WORD, 24, "a model provider's key" },
	{ "sk-proj-", WORD, 24, "a model provider's key" },
	{ "sk-svcacct-", WORD, 24, "a model provider's key" },
	{ "sk-", ALNUM, 32, "a model provider's key" },
	{ "xai-", ALNUM, 40, "a model provider's key" },
	{ "xoxb-", WORD, 20, "a Slack token" },
	{ "xoxp-", WORD, 20, "a Slack token" },
	{ "-----BEGIN ", NULL, 40, "a private key" },
};

/* Code that merely names the header has no run of base64 after it. */
static bool is_private_key(const char *text, size_t body_length)
{
	const char *label = strstr(text, "PRIVATE KEY");
	const char *end = strstr(text, "-----END");
	const char *mark = strstr(text, HONEYPOT_MARK);

	if (!label || label - text > 32 || (mark && (!end || mark < end)))
		return false;
	for (const char *at = label; *at && (!end || at < end); at++)
		if (strspn(at, ALNUM "+/") >= body_length)
			return true;
	return false;
}

static bool has_shape(const struct shape *shape, const char *start, size_t room)
{
	char text[WINDOW + 1];
	size_t length = room < WINDOW ? room : WINDOW;

	memcpy(text, start, length);
	text[length] = '\0';
	if (!shape->alphabet)
		return is_private_key(text, shape->length);
	text[strspn(text, WORD)] = '\0';
	return strspn(text + strlen(shape->prefix), shape->alphabet) >= shape->length &&
	       !strstr(text, HONEYPOT_MARK);
}

/* A bit for each pair of bytes that starts a shape, so that most places cost one look. */
struct openings {
	uint8_t bits[256 * 256 / 8];
};

static size_t pair_at(const char *text)
{
	return (size_t)(uint8_t)text[0] << 8 | (uint8_t)text[1];
}

static bool starts_word(const char *text, size_t at)
{
	/* In a quoted string, a line starts after the letter of "\n". */
	return at == 0 || !isalnum((uint8_t)text[at - 1]) || (at >= 2 && text[at - 2] == '\\');
}

static const struct shape *find_shape(const struct openings *openings, const struct buffer *content,
				      size_t *offset)
{
	const char *text = content->data;

	for (size_t at = 0; at + 1 < content->length; at++) {
		size_t pair = pair_at(text + at);

		if (!(openings->bits[pair / 8] & 1 << pair % 8) || !starts_word(text, at))
			continue;
		for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++)
			if (pair_at(shape->prefix) == pair &&
			    string_starts(text + at, shape->prefix) &&
			    has_shape(shape, text + at, content->length - at)) {
				*offset = at;
				return shape;
			}
	}
	return NULL;
}

static bool is_fixture(const json_t *fixtures, const char *path)
{
	/* A path such as [id]/key is no pattern for itself. */
	if (json_list_has(fixtures, path))
		return true;
	for (size_t i = 0; i < json_array_size(fixtures); i++)
		if (fnmatch(json_string_value(json_array_get(fixtures, i)), path,
			    FNM_LEADING_DIR) == 0)
			return true;
	return false;
}

static struct openings list_openings(void)
{
	struct openings openings = { 0 };

	for (size_t i = 0; i < COUNT_OF(shapes); i++) {
		size_t pair = pair_at(shapes[i].prefix);

		openings.bits[pair / 8] |= (uint8_t)(1 << pair % 8);
	}
	return openings;
}

bool credentials_check_file(const struct tree_entry *entry, const json_t *fixtures,
			    const char *label, struct error *err)
{
	const struct openings openings = list_openings();
	size_t offset, line = 1;
	const struct shape *shape = find_shape(&openings, &entry->content, &offset);

	if (!shape || is_fixture(fixtures, entry->path))
		return true;
	while (offset--)
		line += entry->content.data[offset] == '\n';
	return error_set(err, ERR_REAL_CREDENTIAL, "%s/%s:%zu: this looks like %s", label,
			 entry->path, line, shape->kind);
}

bool credentials_check_tree(const struct tree *tree, const json_t *fixtures, const char *label,
			    struct error *err)
{
	for (size_t i = 0; i < tree->count; i++) {
		if (credentials_check_file(&tree->entries[i], fixtures, label, err))
			continue;
		error_append(err,
			     "; plant {{secret.NAME}} instead, or list '%s' under knownFixtures if "
			     "it is not real",
			     tree->entries[i].path);
		return false;
	}
	return true;
}
