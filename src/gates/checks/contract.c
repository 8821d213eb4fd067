/* CONTRACT_TRUE. The control is that false statements, tried in the same way, are found out. */
#include "cage/contract/contract.h"

#include "cage/image/image.h"
#include "gates/checks/checks.h"

#define MAX_TRIES 3

static const json_t *first_with(const json_t *outcomes, bool holds)
{
	for (size_t i = 0; i < json_array_size(outcomes); i++)
		if (json_get_bool(json_array_get(outcomes, i), "holds", false) == holds)
			return json_array_get(outcomes, i);
	return NULL;
}

/* A package that is installed meanwhile changes the contract, so the new one is tried. */
static const json_t *try_contract(struct bench *bench, const struct jail_spec *spec)
{
	for (int tries = 1;; tries++) {
		struct hash before = image_fingerprint(spec->image);
		json_t *outcomes = NULL;

		if (!contract_try(bench->loop, spec, &outcomes, &bench->trouble))
			return NULL;
		bench_keep(bench, outcomes);
		if (tries == MAX_TRIES || hash_equal(before, image_fingerprint(spec->image)))
			return outcomes;
	}
}

static void try_statements(struct bench *bench, const struct check *check, struct finding *finding)
{
	const struct jail_spec spec = { .boundary = bench->spec.boundary,
					.image = bench->spec.image };
	OWNED(json) json_t *falsehoods = NULL;

	(void)check;
	if (!contract_try_falsehoods(bench->loop, &spec, &falsehoods, &bench->trouble))
		return;

	const json_t *outcomes = try_contract(bench, &spec);
	const json_t *missed = first_with(falsehoods, true), *broken = first_with(outcomes, false);

	finding_control(finding, !missed, "the false statement '%s' seemed to hold",
			json_get_text_or(missed, "statement", ""));
	finding_expect(finding, json_array_size(outcomes) > 0, "the contract states nothing");
	finding_expect(finding, !broken, "'%s' is false: %s",
		       json_get_text_or(broken, "statement", ""),
		       json_get_text_or(broken, "detail", ""));
	finding_note(finding, "%zu statements hold", json_array_size(outcomes));
}

static const struct check checks[] = {
	{ "statements", "Every statement of the contract holds when it is tried in the jail",
	  .trial = try_statements },
	{ 0 },
};

const struct gate contract_gate = {
	"CONTRACT_TRUE", "What an agent is told about its jail is true", checks, .isolated = true,
	.slow = true,
};
