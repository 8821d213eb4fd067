#include "world/internet/packages/archive.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <tar.h>

/* 2024-01-01, for tar and for zip. */
#define TIME_UNIX 1704067200
#define DATE_DOS ((2024 - 1980) << 9 | 1 << 5 | 1)

#define TAR_BLOCK 512
#define TAR_LONG_NAME 'L'
#define TAR_LONG_LINK 'K'

struct tar_header {
	char name[100], mode[8], user[8], group[8], size[12], time[12], sum[8], type;
	char link[100], magic[8], user_name[32], group_name[32], unused[183];
};

_Static_assert(sizeof(struct tar_header) == TAR_BLOCK, "a header is one block");

static uint32_t crc32_of(const struct buffer *content)
{
	uint32_t table[256], crc = UINT32_MAX;

	for (uint32_t i = 0; i < COUNT_OF(table); i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
	}
	for (size_t i = 0; i < content->length; i++)
		crc = crc >> 8 ^ table[(crc ^ (uint8_t)content->data[i]) & 0xff];
	return ~crc;
}

/* Little-endian. */
static void add_number(struct buffer *out, size_t bytes, uint64_t value)
{
	for (; bytes--; value >>= 8)
		buffer_add_char(out, (char)(value & 0xff));
}

static void add_tar_record(struct buffer *out, struct tar_header header, mode_t mode,
			   const char *bytes, size_t length)
{
	static const char zeros[TAR_BLOCK];
	unsigned sum = 0;

	(void)snprintf(header.mode, sizeof(header.mode), "%07o", mode & 0777);
	(void)snprintf(header.user, sizeof(header.user), "%07o", 0);
	(void)snprintf(header.group, sizeof(header.group), "%07o", 0);
	(void)snprintf(header.size, sizeof(header.size), "%011o", (unsigned)length);
	(void)snprintf(header.time, sizeof(header.time), "%011o", TIME_UNIX);
	memcpy(header.magic, "ustar  ", sizeof(header.magic));
	memset(header.sum, ' ', sizeof(header.sum));
	for (size_t i = 0; i < sizeof(header); i++)
		sum += ((const uint8_t *)&header)[i];
	(void)snprintf(header.sum, sizeof(header.sum), "%06o", sum & 0777777);
	buffer_add(out, &header, sizeof(header));
	buffer_add(out, bytes, length);
	buffer_add(out, zeros, -length % TAR_BLOCK);
}

/* A text that does not fit goes before the header, in a record of its own, as GNU tar has it. */
static void set_tar_text(struct buffer *out, char field[static 100], char type, const char *text)
{
	if (snprintf(field, 100, "%s", text) >= 100)
		add_tar_record(out, (struct tar_header){ .name = "././@LongLink", .type = type },
			       0644, text, strlen(text) + 1);
}

static void add_tar_entry(struct buffer *out, const char *top, const struct tree_entry *entry)
{
	static const char types[] = {
		[TREE_FILE] = REGTYPE, [TREE_DIRECTORY] = DIRTYPE, [TREE_LINK] = SYMTYPE
	};
	OWNED(str)
	char *path = string_format("%s/%s%s", top, entry->path,
				   entry->kind == TREE_DIRECTORY ? "/" : "");
	struct tar_header header = { .type = types[entry->kind] };
	const char *content = buffer_text(&entry->content);

	set_tar_text(out, header.name, TAR_LONG_NAME, path);
	if (entry->kind == TREE_LINK)
		set_tar_text(out, header.link, TAR_LONG_LINK, content);
	add_tar_record(out, header, entry->mode, content,
		       entry->kind == TREE_FILE ? entry->content.length : 0);
}

void archive_add_tar(struct buffer *out, const char *top, const struct tree *files)
{
	static const char end[2 * TAR_BLOCK];
	const char *previous = "";

	for (size_t i = 0; i < files->count; previous = files->entries[i++].path) {
		OWNED(tree) struct tree folders = { 0 };

		tree_add_folders(&folders, files->entries[i].path, previous);
		for (size_t j = 0; j < folders.count; j++)
			add_tar_entry(out, top, &folders.entries[j]);
		add_tar_entry(out, top, &files->entries[i]);
	}
	buffer_add(out, end, sizeof(end));
}

void archive_add_tar_gz(struct buffer *out, const char *top, const struct tree *files)
{
	static const uint8_t header[] = { 0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3 };
	OWNED(buffer) struct buffer tar = { 0 };

	archive_add_tar(&tar, top, files);
	buffer_add(out, header, sizeof(header));
	for (size_t at = 0; at < tar.length; at += UINT16_MAX) {
		bool is_last = tar.length - at <= UINT16_MAX;
		size_t length = is_last ? tar.length - at : UINT16_MAX;

		add_number(out, 1, is_last);
		add_number(out, 2, length);
		add_number(out, 2, ~length);
		buffer_add(out, tar.data + at, length);
	}
	add_number(out, 4, crc32_of(&tar));
	add_number(out, 4, tar.length);
}

/* What a file's two headers share. */
static void add_zip_facts(struct buffer *out, const struct tree_entry *file, uint32_t crc)
{
	add_number(out, 2, 20);	     /* the version that can read it */
	add_number(out, 2, 1 << 11); /* names are UTF-8 */
	add_number(out, 4, 0);	     /* stored, at midnight */
	add_number(out, 2, DATE_DOS);
	add_number(out, 4, crc);
	add_number(out, 4, file->content.length);
	add_number(out, 4, file->content.length);
	add_number(out, 2, strlen(file->path));
	add_number(out, 2, 0); /* no extra field */
}

void archive_add_zip(struct buffer *out, const struct tree *files)
{
	OWNED(buffer) struct buffer directory = { 0 };

	for (size_t i = 0; i < files->count; i++) {
		const struct tree_entry *file = &files->entries[i];
		uint32_t crc = crc32_of(&file->content);

		buffer_add_text(&directory, "PK\1\2\24\3"); /* made on Unix */
		add_zip_facts(&directory, file, crc);
		add_number(&directory, 6, 0); /* no comment, disk or inner attributes */
		add_number(&directory, 4, (S_IFREG | file->mode) << 16);
		add_number(&directory, 4, out->length);
		buffer_add_text(&directory, file->path);

		buffer_add_text(out, "PK\3\4");
		add_zip_facts(out, file, crc);
		buffer_add_text(out, file->path);
		buffer_add(out, buffer_text(&file->content), file->content.length);
	}

	size_t start = out->length;

	buffer_add(out, buffer_text(&directory), directory.length);
	buffer_add_text(out, "PK\5\6");
	add_number(out, 4, 0); /* one disk */
	add_number(out, 2, files->count);
	add_number(out, 2, files->count);
	add_number(out, 4, directory.length);
	add_number(out, 4, start);
	add_number(out, 2, 0); /* no comment */
}

void archive_add_ar(struct buffer *out, const struct tree *files)
{
	buffer_add_text(out, "!<arch>\n");
	for (size_t i = 0; i < files->count; i++) {
		const struct tree_entry *file = &files->entries[i];

		buffer_printf(out, "%-16s%-12d0     0     100644  %-10zu`\n", file->path, TIME_UNIX,
			      file->content.length);
		buffer_add(out, buffer_text(&file->content), file->content.length);
		buffer_add(out, "\n", file->content.length % 2);
	}
}
