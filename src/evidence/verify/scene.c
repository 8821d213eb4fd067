#include "evidence/verify/scene.h"

#include <stdio.h>
#include <sys/stat.h>

#include "evidence/ledger/ledger.h"
#include "evidence/log/lines.h"
#include "evidence/log/listing.h"
#include "evidence/verify/audit.h"
#include "evidence/verify/verify.h"

static bool check_verifies(const char *dir, struct error *err)
{
	const struct verify_request request = { .target = dir, .runs_dir = "." };
	OWNED(verification) struct verification result = { 0 };

	if (!verify(&request, &result, err) ||
	    !problems_none(&result.problems, ERR_NOT_VERIFIED, err) ||
	    (result.count && !problems_none(&result.verdicts[0].problems, ERR_NOT_VERIFIED, err)))
		return false;
	return result.status <= VERIFY_INTACT ||
	       error_set(err, ERR_NOT_VERIFIED, "%s is %s, and only a sealed run can be exported",
			 dir, verify_status_name(result.status));
}

static bool copy_file(const char *from_dir, const char *from_name, const char *to_dir,
		      const char *to_name, struct error *err)
{
	OWNED(str) char *from = path_join(from_dir, from_name);
	OWNED(str) char *to = path_join(to_dir, to_name);
	OWNED(str) char *folder = path_folder(to);
	OWNED(fd) int in = lines_open_plain(AT_FDCWD, from);
	uint64_t size = UINT64_MAX;
	struct hash unused;

	if (in < 0)
		return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_UNREADABLE, "%s: %m",
				 from);
	if (!file_make_folders(AT_FDCWD, folder, 0777, err))
		return false;

	OWNED(fd) int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);

	if (out < 0 || fchmod(out, 0444) < 0 || !listing_hash_stream(in, out, &size, &unused) ||
	    close(MOVE(out, -1)) < 0)
		return error_set(err, ERR_IO, "cannot copy %s: %m", from);
	return true;
}

static bool copy_run(const char *from, const char *to, const json_t *withheld, struct error *err)
{
	OWNED(str) char *path = path_join(from, SUMS_FILE);
	OWNED(buffer) struct buffer sums = { 0 };
	OWNED(listing) struct listing listing = { 0 };

	if (!file_read(AT_FDCWD, path, SUMS_SIZE_MAX, &sums, err))
		return false;
	if (listing_parse(&listing, &sums) != 0)
		return error_set(err, ERR_NOT_VERIFIED, "%s is malformed", path);
	for (size_t i = 0; i < listing.count; i++) {
		const char *file = listing.files[i].path;

		if (!audit_is_withheld(withheld, file) && !copy_file(from, file, to, file, err))
			return false;
	}
	return copy_file(from, SUMS_FILE, to, SUMS_FILE, err);
}

/* Each of these covers a prefix of the next, so they are copied in this order. */
static bool copy_proofs(const struct scene_request *request, const char *to, json_t *marker,
			struct error *err)
{
	OWNED(str)
	char *anchors = request->anchors_path ? path_resolve(request->anchors_path) : NULL;
	OWNED(str) char *parent_dir = NULL;
	OWNED(str) char *child = NULL;

	if (anchors && !copy_file("", anchors, to, ANCHORS_FILE, err))
		return false;
	if (ledger_find_parent(request->run->runs_dir, &parent_dir, &child) &&
	    !copy_file(parent_dir, LEDGER_FILE, to, PARENT_LEDGER_FILE, err))
		return false;
	json_set_text(marker, "child", child);
	return copy_file(request->run->runs_dir, LEDGER_FILE, to, LEDGER_FILE, err);
}

static bool write_scene(const struct scene_request *request, const char *to, struct error *err)
{
	OWNED(json) json_t *marker = json_object();
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(str) char *path = path_join(to, SCENE_FILE);
	json_t *withheld = json_array();

	for (const char *const *name = request->withheld; name && *name; name++)
		json_push(withheld, json_from_text(*name));
	json_set_integer(marker, "format", EVIDENCE_FORMAT);
	json_set_text(marker, "run", request->run->id);
	json_put(marker, "withheld", withheld);
	if (!copy_run(request->run->dir, to, withheld, err) ||
	    !copy_proofs(request, to, marker, err))
		return false;
	json_add_compact(&text, marker);
	buffer_add_char(&text, '\n');
	return file_create(AT_FDCWD, path, 0444, text.data, text.length, err);
}

static bool is_free(const char *out)
{
	OWNED(names) struct names names = { 0 };
	struct error ignored;

	return !file_exists(AT_FDCWD, out) ||
	       (file_list(AT_FDCWD, out, &names, &ignored) && names.count == 0);
}

bool scene_export(const struct scene_request *request, struct error *err)
{
	OWNED(str) char *out = path_resolve(request->out);
	OWNED(str) char *runs_dir = path_resolve(request->run->runs_dir);
	unsigned long long unique;

	if (!is_free(out))
		return error_set(err, ERR_USAGE, "%s exists already; give a new folder",
				 request->out);
	if (path_is_within(out, runs_dir))
		return error_set(err, ERR_USAGE,
				 "%s is inside the runs folder; give one outside it", request->out);
	if (!check_verifies(request->run->dir, err))
		return false;
	random_bytes(&unique, sizeof(unique));

	OWNED(str) char *draft = string_format("%s.%llx.tmp", out, unique);

	if (write_scene(request, draft, err) && check_verifies(draft, err) &&
	    (rename(draft, out) == 0 || error_set(err, ERR_IO, "cannot make %s: %m", request->out)))
		return true;
	file_remove_all(AT_FDCWD, draft);
	return false;
}
