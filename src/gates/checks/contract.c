/* CONTRACT_TRUE */
#include <string.h>

#include "base/units.h"
#include "cage/contract/contract.h"
#include "gates/checks/checks.h"

static void try_statements(struct bench *bench, const struct check *check, struct finding *finding)
{
	const struct jail_spec spec = { .image = bench->spec.image };
	OWNED(json) json_t *outcomes = NULL;

	(void)check;
	if (!contract_try(bench->loop, &spec, &outcomes, &bench->trouble))
		return;
	finding_control(finding, json_array_size(outcomes) > 0, "the contract states nothing");
	for (size_t i = 0; i < json_array_size(outcomes); i++) {
		const json_t *outcome = json_array_get(outcomes, i);

		finding_expect(finding, json_get_bool(outcome, "holds", false), "'%s' is false: %s",
			       json_get_text_or(outcome, "statement", ""),
			       json_get_text_or(outcome, "detail", ""));
	}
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
