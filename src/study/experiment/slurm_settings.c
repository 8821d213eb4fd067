#include "study/experiment/slurm_settings.h"

#include <string.h>

#include "base/spawn.h"
#include "study/experiment/campaign.h"

/* Besides the providers' keys. */
static const char *const exported[] = { "PATH", "HOME", "LANG", "TMPDIR", "XDG_CACHE_HOME",
					"XDG_CONFIG_HOME", "http_proxy", "https_proxy",
					"HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy",
					"NO_PROXY", "CURL_CA_BUNDLE", "SSL_CERT_FILE",
					"SSL_CERT_DIR", MODEL_ALLOW_PAID_ENV,
					"AGENT_CAGE_KILL_SWITCH",
					/* A site's sbatch may need these. */
					"USER", "LOGNAME", "LD_LIBRARY_PATH", "KRB5CCNAME" };

static bool is_exported(const char *entry, const json_t *keys)
{
	OWNED(str) char *name = string_copy_bytes(entry, strcspn(entry, "="));

	for (size_t i = 0; i < COUNT_OF(exported); i++)
		if (string_is(name, exported[i]))
			return true;
	/* An sbatch that waits could not be stopped by the kill switch. */
	return json_list_has(keys, name) || string_starts(name, "SLURM_") ||
	       (string_starts(name, "SBATCH_") && !string_is(name, "SBATCH_WAIT"));
}

static const char *option_at(const json_t *options, size_t index)
{
	return json_string_value(json_array_get(options, index)) ?: "";
}

/* Not --export=LIST, which adds the login environment, and holds the job if that cannot be had. */
void slurm_env_for_submitting(const json_t *keys, const json_t *options, struct names *env)
{
	bool has_own = false;

	for (size_t i = 0; i < json_array_size(options); i++)
		has_own |= string_is(option_at(options, i), "--export") ||
			   string_starts(option_at(options, i), "--export=");
	for (const char *const *entry = spawn_our_env(); *entry; entry++)
		if (has_own || is_exported(*entry, keys))
			names_add(env, string_copy(*entry));
	names_add(env, NULL);
}

void slurm_env_for_asking(struct names *env)
{
	for (const char *const *entry = spawn_our_env(); *entry; entry++)
		if (!string_starts(*entry, "SQUEUE_") && !string_starts(*entry, "SCANCEL_"))
			names_add(env, string_copy(*entry));
	names_add(env, NULL);
}

char *slurm_clusters(const json_t *options)
{
	const char *chosen = NULL;
	const char *for_sbatch = getenv("SBATCH_CLUSTERS") ?: "";
	const char *for_all = getenv("SLURM_CLUSTERS") ?: "";

	for (size_t i = 0; i < json_array_size(options); i++) {
		const char *word = option_at(options, i);

		if (string_is(word, "-M") || string_is(word, "--clusters") ||
		    string_is(word, "--cluster"))
			chosen = option_at(options, ++i);
		else if (string_starts(word, "-M"))
			chosen = word + strlen("-M");
		else if (string_starts(word, "--clusters=") || string_starts(word, "--cluster="))
			chosen = strchr(word, '=') + 1;
	}
	/* The manual does not say which of the two variables wins. */
	return chosen ? string_copy(chosen)
		      : string_format("%s%s%s", for_sbatch, *for_sbatch && *for_all ? "," : "",
				      for_all);
}
