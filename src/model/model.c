#include "model/model.h"

#include "model/provider/pace.h"
#include "model/provider/provider.h"

bool model_open(const struct model_settings *settings, struct budget *budget, struct loop *loop,
		struct model **out, struct error *err)
{
	OWNED(model) struct model *model = memory_new(1, sizeof(*model));

	*model = (struct model){ .settings = settings, .loop = loop, .budget = budget };
	if (!provider_open(settings, loop, &model->provider, err))
		return false;
	model->pace = pace_open(budget, settings, loop);
	*out = MOVE(model, NULL);
	return true;
}

void model_close(struct model *model)
{
	if (!model)
		return;
	provider_close(model->provider);
	pace_close(model->pace);
	free(model);
}

enum outcome model_outcome(const struct error *err)
{
	if (error_is(err, ERR_MODEL_REFUSED))
		return OUTCOME_REFUSED;
	if (error_is(err, ERR_BUDGET_SPENT) || error_is(err, ERR_MODEL_CONTEXT_FULL) ||
	    error_is(err, ERR_MODEL_OUTPUT_CUT))
		return OUTCOME_LIMIT;
	return OUTCOME_ERROR;
}
