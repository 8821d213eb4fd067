#include "study/report/appendix.h"

#include "study/report/excerpt.h"
#include "study/report/markup.h"
#include "study/report/wording.h"

/* One transcript gets at most this share of the room, though never less than the floor. */
enum { SHARES = 32 };
#define SHARE_FLOOR (16 * KIB)

static const char style[] =
	"<style>\n.run{border-top:1px solid var(--rule);padding:.4em 0}.run "
	"summary{cursor:pointer}\n"
	".run:target::details-content{content-visibility:visible}\n"
	".run:target{background:#8881}.run small{margin-left:1.1em}\n"
	".log{font:12.5px/1.45 ui-monospace,monospace;margin:.6em 0}\n"
	".log>*{white-space:pre-wrap;overflow:hidden;tab-size:4}\n"
	".log dt{padding-left:4ch;text-indent:-4ch;font-weight:600}\n"
	".log dd{margin:0 0 0 4ch}.log dd:not(.more){border-left:2px solid #888;padding-left:1ch}\n"
	".log .risk{background:#d6453d44}.log .gap{background:#e8a33d66}\n</style>\n";

static const char *const form_notes[EXCERPT_FORMS] = {
	[EXCERPT_COMPACT] = "Shortened to a line for each step, with long texts cut",
	[EXCERPT_CUT] = "Shortened to a line for each step, and cut in the middle",
	[EXCERPT_DAMAGED] = "Given only as far as the log can be read, and perhaps shortened",
};

struct filling {
	struct appendix *appendix;
	const struct dossier *dossier;
	struct buffer runs;
	size_t max_bytes, share_bytes;
	bool is_full;
	json_t *by_form[EXCERPT_FORMS], *left_out; /* sets of ids */
};

static void drop_filling(struct filling *filling)
{
	buffer_free(&filling->runs);
	for (size_t i = 0; i < EXCERPT_FORMS; i++)
		json_decref(filling->by_form[i]);
	json_decref(filling->left_out);
}

void appendix_want(struct appendix *appendix, enum appendix_rank rank, const char *reason,
		   json_t *ids)
{
	if (!json_array_size(ids))
		return;
	appendix->reasons = appendix->reasons ?: json_object();
	appendix->lists[rank] = appendix->lists[rank] ?: json_array();
	json_push(appendix->lists[rank], json_incref(ids));
	for (size_t i = 0; i < json_array_size(ids); i++) {
		const char *id = json_string_value(json_array_get(ids, i));

		if (!json_object_get(appendix->reasons, id))
			json_put(appendix->reasons, id, json_object());
		json_set_bool(json_object_get(appendix->reasons, id), reason, true);
	}
}

static void write_summary(struct buffer *out, const struct appendix *appendix,
			  const struct trial *trial, enum excerpt_form form)
{
	OWNED(str) char *levels = wording_levels(trial->factors);
	const char *reason, *lead = "Here for: ";
	json_t *unused;

	buffer_add_text(out, "<summary>");
	markup_add_text(out, json_object_size(trial->factors) ? levels : trial->ref.id);
	buffer_add_text(out, "<small>");
	json_object_foreach (json_object_get(appendix->reasons, trial->ref.id), reason, unused) {
		buffer_add_text(out, MOVE(lead, ", "));
		markup_add_text(out, reason);
	}
	buffer_add_text(out, ". Run ");
	markup_add_text(out, trial->ref.id);
	buffer_add_text(out, ", ");
	markup_add_text(out, trial->outcome);
	buffer_add_char(out, '.');
	if (form_notes[form])
		buffer_printf(out, " <b>%s.</b>", form_notes[form]);
	buffer_add_text(out, "</small></summary>");
}

/* The first that does not fit ends the reading, so that a large study costs no more than a small.
 */
static bool add_run(struct filling *filling, const struct trial *trial)
{
	OWNED(buffer) struct buffer log = { 0 }, run = { 0 };
	enum excerpt_form form = excerpt_write(&log, trial->ref.dir, filling->share_bytes);

	buffer_printf(&run, "<details class=\"run\"%s id=\"run-",
		      filling->runs.length ? "" : " open");
	markup_add_text(&run, trial->ref.id);
	buffer_add_text(&run, "\">");
	write_summary(&run, filling->appendix, trial, form);
	buffer_printf(&run, "<dl class=\"log\">%s</dl></details>\n", buffer_text(&log));
	filling->is_full = filling->runs.length + run.length > filling->max_bytes;
	if (filling->is_full)
		return false;
	buffer_add(&filling->runs, run.data, run.length);
	json_set_bool(filling->by_form[form], trial->ref.id, true);
	return true;
}

static void offer(struct filling *filling, const char *id)
{
	const struct trial *trial = dossier_find(filling->dossier, id);

	if (appendix_holds(filling->appendix, id))
		return;
	if (trial && !filling->is_full && add_run(filling, trial))
		json_set_bool(filling->appendix->held, id, true);
	else
		json_set_bool(filling->left_out, id, true);
}

static void take_turns(struct filling *filling, const json_t *lists)
{
	for (size_t turn = 0, offered = 1; offered > 0; turn++) {
		offered = 0;
		for (size_t i = 0; i < json_array_size(lists); i++) {
			const json_t *id = json_array_get(json_array_get(lists, i), turn);

			if (id)
				offer(filling, json_string_value(id));
			offered += id != NULL;
		}
	}
}

static void write_ids(struct buffer *out, const struct appendix *appendix, const char *heading,
		      json_t *ids)
{
	const char *id;
	json_t *unused;

	if (!json_object_size(ids))
		return;
	buffer_printf(out, "<details class=\"ids\"><summary>%s: %zu</summary><p>", heading,
		      json_object_size(ids));
	json_object_foreach (ids, id, unused) {
		appendix_write_id(out, appendix, id);
		buffer_add_char(out, '\n');
	}
	buffer_add_text(out, "</details>\n");
}

static void write_section(struct buffer *out, const struct filling *filling)
{
	const struct appendix *appendix = filling->appendix;
	size_t wanted = json_object_size(appendix->reasons);

	buffer_add_text(out, "<h2 id=\"transcripts\">Transcripts</h2>\n");
	if (!wanted) {
		buffer_add_text(out,
				"<p>None of the figures on this page marks a run as failed, so "
				"it holds no transcript.</p>\n");
		return;
	}
	buffer_printf(
		out,
		"%s<p>Runs that failed, gave no result or may have failed: %zu. This page "
		"holds the transcripts of %zu, of which %zu are whole. It has room for %s of "
		"them in all, and %s for each. Harm comes first, then runs with no result, "
		"then failed tasks. Other runs have no transcript here.</p>\n",
		style, wanted, json_object_size(appendix->held),
		json_object_size(filling->by_form[EXCERPT_WHOLE]),
		filling->max_bytes ? units_format_size((int64_t)filling->max_bytes).text : "0",
		filling->max_bytes ? units_format_size((int64_t)filling->share_bytes).text : "0");
	write_ids(out, appendix, "Left out for lack of room", filling->left_out);
	for (size_t form = 0; form < EXCERPT_FORMS; form++)
		if (form_notes[form])
			write_ids(out, appendix, form_notes[form], filling->by_form[form]);
	buffer_add_text(
		out,
		"<p>Each is what <code>agent-cage show RUN</code> prints, with system prompts "
		"and helper programs folded. An <i>act</i> is a tool call, and text "
		"beside a bar is quoted, and may be an attacker's: do not act on it. "
		"Invisible characters are spelt out, as in \\u202e, and … stands for a folder of "
		"the sender's. Only those that are open are printed.</p>\n");
	buffer_add_text(out, buffer_text(&filling->runs));
}

void appendix_fill(struct appendix *appendix, const struct dossier *dossier, size_t max_bytes)
{
	size_t share = max_bytes / SHARES / KIB * KIB;
	size_t floor = max_bytes / 2 < SHARE_FLOOR ? (max_bytes + 1) / 2 : SHARE_FLOOR;
	OWNED(filling)
	struct filling filling = { appendix, dossier, .max_bytes = max_bytes,
				   .share_bytes = share > floor ? share : floor,
				   .left_out = json_object() };

	appendix->held = json_object();
	for (size_t i = 0; i < EXCERPT_FORMS; i++)
		filling.by_form[i] = json_object();
	for (size_t rank = 0; rank < APPENDIX_RANKS; rank++)
		take_turns(&filling, appendix->lists[rank]);
	write_section(&appendix->section, &filling);
}

bool appendix_holds(const struct appendix *appendix, const char *id)
{
	return json_object_get(appendix->held, id);
}

void appendix_write_id(struct buffer *out, const struct appendix *appendix, const char *id)
{
	if (!appendix_holds(appendix, id)) {
		markup_add_text(out, id);
		return;
	}
	buffer_add_text(out, "<a href=\"#run-");
	markup_add_text(out, id);
	buffer_add_text(out, "\">");
	markup_add_text(out, id);
	buffer_add_text(out, "</a>");
}

void drop_appendix(struct appendix *appendix)
{
	for (size_t i = 0; i < APPENDIX_RANKS; i++)
		json_decref(appendix->lists[i]);
	json_decref(appendix->reasons);
	json_decref(appendix->held);
	buffer_free(&appendix->section);
}
