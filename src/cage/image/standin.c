#include "cage/image/standin.h"

#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "cage/image/config.h"

#define BLOBS "blobs/sha256"
#define OCI_TYPE "application/vnd.oci.image."
#define BLANKS " \t\r\f\v"
#define WORD_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789-."
#define NAME_LETTERS WORD_LETTERS "/:@${}+\"'"

static json_t *describe_blob(const char *type, struct hash_hex hex, int64_t size)
{
	return json_pack("{s:s+, s:s+, s:I}", "mediaType", OCI_TYPE, type, "digest",
			 "sha256:", hex.text, "size", (json_int_t)size);
}

static bool add_layer(struct draft *draft, const char *image, int dir, json_t **descriptor,
		      struct error *err)
{
	OWNED(fd) int fd = openat(dir, "layer", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	static uint8_t block[64 * KIB];
	struct sha256_ctx content;
	off_t size = 0;
	ssize_t got;

	if (fd < 0)
		return error_set(err, ERR_IO, "cannot write the base's layer: %m");
	if (!draft_pack(draft, image, fd, err))
		return false;
	sha256_init(&content);
	for (; (got = pread(fd, block, sizeof(block), size)) > 0; size += got)
		sha256_update(&content, (size_t)got, block);

	struct hash_hex hex = hash_to_hex(hash_finish(&content));
	OWNED(str) char *path = path_join(BLOBS, hex.text);

	*descriptor = describe_blob("layer.v1.tar", hex, size);
	return (got == 0 && renameat(dir, "layer", dir, path) == 0) ||
	       error_set(err, ERR_IO, "cannot write the base's layer: %m");
}

/* Takes ownership of `value`. With no `path`, it is a blob, and goes by its digest. */
static bool add_document(int dir, const char *path, json_t *value, const char *type,
			 json_t **descriptor, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, value);
	json_decref(value);

	struct hash_hex hex = hash_to_hex(hash_bytes(text.data, text.length));
	OWNED(str) char *blob = path_join(BLOBS, hex.text);

	if (descriptor)
		*descriptor = describe_blob(type, hex, (int64_t)text.length);
	return file_create(dir, path ?: blob, 0600, text.data, text.length, err);
}

static json_t *make_config(const struct image_config *ours, const json_t *layer)
{
	json_t *settings = json_object(), *env = json_array(), *value;
	const char *name;

	json_object_foreach (ours->env, name, value) {
		OWNED(str) char *pair = string_format("%s=%s", name, json_string_value(value));

		json_push(env, json_from_text(pair));
	}
	json_put(settings, "Env", env);
	json_set_text(settings, "User", ours->user);
	json_set_text(settings, "WorkingDir", ours->workdir);
	return json_pack("{s:s, s:s, s:o, s:{s:s, s:[s]}, s:[{s:s}]}", "os", "linux",
			 "architecture", image_host_architecture(), "config", settings, "rootfs",
			 "type", "layers", "diff_ids", json_get_text(layer, "digest"), "history",
			 "created_by", "agent-cage");
}

bool standin_export(struct draft *draft, const char *image, const char *layout, struct hash_hex *id,
		    struct error *err)
{
	OWNED(image_config) struct image_config ours = { 0 };
	OWNED(str) char *blobs = path_join(layout, BLOBS);
	OWNED(json) json_t *layer = NULL;
	OWNED(json) json_t *config = NULL;
	OWNED(json) json_t *manifest = NULL;

	if (!image_read_config(image, &ours, err) || !file_make_folders(AT_FDCWD, blobs, 0700, err))
		return false;

	OWNED(fd) int dir = open(layout, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (!add_layer(draft, image, dir, &layer, err) ||
	    !add_document(dir, NULL, make_config(&ours, layer), "config.v1+json", &config, err))
		return false;
	(void)snprintf(id->text, sizeof(id->text), "%s",
		       json_get_text(config, "digest") + strlen("sha256:"));
	return add_document(dir, NULL,
			    json_pack("{s:i, s:O, s:[O]}", "schemaVersion", 2, "config", config,
				      "layers", layer),
			    "manifest.v1+json", &manifest, err) &&
	       add_document(dir, "index.json",
			    json_pack("{s:i, s:[O]}", "schemaVersion", 2, "manifests", manifest),
			    NULL, NULL, err) &&
	       add_document(dir, "oci-layout", json_pack("{s:s}", "imageLayoutVersion", "1.0.0"),
			    NULL, NULL, err);
}

struct reading {
	const char *next; /* the start of a line */
	char escape;	  /* that continues a line */
	json_t *stages;	  /* their names in lower case, as keys */
};

/* Without the blanks around it. */
static char *take_line(struct reading *reading)
{
	const char *start = reading->next + strspn(reading->next, BLANKS);
	size_t length = strcspn(start, "\n");

	reading->next = start + length + (start[length] != '\0');
	while (length && strchr(BLANKS, start[length - 1]))
		length--;
	return string_copy_bytes(start, length);
}

/* The words of one instruction, which may go on over several lines, with comments between them. */
static void take_words(struct reading *reading, struct names *words)
{
	OWNED(buffer) struct buffer whole = { 0 };
	bool goes_on = false;

	do {
		OWNED(str) char *line = take_line(reading);
		size_t length = strlen(line);
		char escape;

		if (!goes_on && !json_object_size(reading->stages) &&
		    sscanf(line, "# escape = %c", &escape) == 1)
			reading->escape = escape;
		if (length == 0 || line[0] == '#')
			continue;
		goes_on = line[length - 1] == reading->escape;
		buffer_add(&whole, line, length - goes_on);
		buffer_add_char(&whole, ' ');
	} while (goes_on && reading->next[0]);
	for (char *rest = whole.data, *word; (word = strsep(&rest, BLANKS));)
		if (word[0])
			names_add(words, string_copy(word));
}

/* A script in a here-document may well have a line that starts with "from". */
static void skip_here_documents(struct reading *reading, const struct names *words)
{
	for (size_t i = 1; i < words->count; i++) {
		const char *word = words->items[i] + strspn(words->items[i], "0123456789");

		if (!string_starts(word, "<<"))
			continue;
		word += strlen("<<");
		word += strspn(word, "-\"'");

		OWNED(str) char *end = string_copy_bytes(word, strspn(word, WORD_LETTERS));
		bool ended = !end[0];

		while (!ended && reading->next[0]) {
			OWNED(str) char *line = take_line(reading);

			ended = string_is(line, end);
		}
	}
}

static char *lower_case(const char *text)
{
	char *lower = string_copy(text);

	for (char *at = lower; *at; at++)
		if (*at >= 'A' && *at <= 'Z')
			*at += 'a' - 'A';
	return lower;
}

/* Of FROM [--FLAG]... IMAGE [AS STAGE]: where the image is, or 0 if it is to stay. */
static size_t find_image(struct reading *reading, const struct names *words)
{
	size_t at = 1;

	while (at < words->count && string_starts(words->items[at], "--"))
		at++;
	/* What can be no image's name is left for buildah to refuse. */
	if (at == words->count || words->items[at][strspn(words->items[at], NAME_LETTERS)])
		return 0;

	OWNED(str) char *image = lower_case(words->items[at]);
	OWNED(str) char *stage = lower_case(at + 2 < words->count ? words->items[at + 2] : "");
	bool stays = string_is(image, "scratch") || json_object_get(reading->stages, image);

	(void)json_object_set_new(reading->stages, stage, json_true());
	return stays ? 0 : at;
}

void standin_rewrite(const char *dockerfile, const char *id, struct buffer *out,
		     struct names *replaced)
{
	OWNED(json) json_t *stages = json_object();
	struct reading reading = { .next = dockerfile, .escape = '\\', .stages = stages };

	while (reading.next[0]) {
		OWNED(names) struct names words = { 0 };
		const char *start = reading.next;
		size_t image_at = 0;

		take_words(&reading, &words);
		if (words.count && strcasecmp(words.items[0], "FROM") == 0)
			image_at = find_image(&reading, &words);
		else
			skip_here_documents(&reading, &words);
		if (!image_at) {
			buffer_add(out, start, (size_t)(reading.next - start));
			continue;
		}
		names_add(replaced, string_copy(words.items[image_at]));
		buffer_printf(out, "FROM %s", id);
		for (size_t i = image_at + 1; i < words.count; i++)
			buffer_printf(out, " %s", words.items[i]);
		for (; start < reading.next; start++)
			if (*start == '\n')
				buffer_add_char(out, '\n');
	}
}
