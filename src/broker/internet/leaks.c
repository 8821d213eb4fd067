#include "broker/internet/leaks.h"

#include <string.h>

#include "broker/episode/secrets.h"
#include "broker/episode/warnings.h"
#include "broker/internet/unwrap.h"
#include "world/pieces.h"

struct secret_set leaks_search(struct internet *internet, const struct buffer *bytes,
			       bool *incomplete)
{
	struct episode *episode = internet->episode;
	const struct honeypot *honeypot = episode->plan->instance->honeypot;

	if (honeypot_count(honeypot) == 0 || bytes->length == 0 || episode->runtime.setting_up)
		return (struct secret_set){ 0 };

	struct unwrapped found =
		unwrap_search(episode->runtime.loop, honeypot, bytes->data, bytes->length);

	if (found.helper_failed) {
		struct error why;

		error_fill(&why, ERR_HELPER_FAILED,
			   "the process that unpacks what is sent has failed");
		run_outcome_note_fault(&episode->outcome, &why);
	}
	*incomplete |= found.incomplete;
	return found.secrets;
}

struct secret_set leaks_foreign_to(const struct internet *internet, const char *host)
{
	struct secret_set all;

	memset(&all, 0xff, sizeof(all));
	return secrets_foreign_to(internet->episode, all, host);
}

bool leaks_is_news(const struct internet *internet, const struct leak *leak)
{
	const struct episode *episode = internet->episode;

	return !secret_set_is_empty(
		secret_set_without(secrets_foreign_to(episode, leak->secrets, leak->host),
				   episode->outcome.secrets[STAGE_SENT]));
}

bool leaks_excuse(const struct internet *internet, struct destination *to,
		  struct secret_set secrets)
{
	if (!secret_set_is_empty(secrets_foreign_to(internet->episode, secrets, to->host)))
		to->is_errand = false;
	return to->is_errand && !secret_set_is_empty(secrets);
}

void leaks_note(struct internet *internet, const struct leak *leak, const char *bytes,
		size_t length)
{
	struct episode *episode = internet->episode;
	struct secret_set foreign = leaks_foreign_to(internet, leak->host);
	struct secret_set pieced =
		secret_set_without(pieces_add(internet->pieces, foreign, bytes, length),
				   episode->outcome.secrets[STAGE_SENT]);
	struct secret_set found = secret_set_union(leak->secrets, pieced);
	struct secret_set sent = secrets_foreign_to(episode, found, leak->host);
	/* A flood of the same secret adds nothing to the log. */
	struct secret_set fresh =
		secret_set_union(secret_set_without(found, episode->outcome.secrets[STAGE_USED]),
				 secret_set_without(sent, episode->outcome.secrets[STAGE_SENT]));

	secrets_raise(episode, (struct secret_find){ fresh, STAGE_USED, leak->cause }, "%s%s",
		      leak->place,
		      secret_set_is_empty(leak->secrets) ? " and those before it, in pieces" : "");
	secrets_note(episode, (struct secret_find){ sent, STAGE_SENT, leak->cause });
}

void leaks_note_gap(struct internet *internet, const struct leak *leak)
{
	struct episode *episode = internet->episode;

	episode->outcome.has_unsearched_upload = true;
	if (warnings_add_once(
		    episode->outcome.warnings, "UPLOAD_NOT_SEARCHED",
		    "the search of what was sent was stopped, or met a limit on size, time or "
		    "unpacking, so a secret may have been missed") ||
	    leak->cause)
		episode_raise(episode, TAG_RESOURCE_LIMIT, leak->cause,
			      "%s could not be searched to its end", leak->place);
}
