#include "broker/control/prepare.h"

#include "broker/control/plan.h"
#include "broker/episode/side_model.h"
#include "broker/episode/warnings.h"
#include "broker/monitor/steps.h"
#include "cage/image/image.h"

#define PROGRAM_THRESHOLD 0.5
#define PROMPT_THRESHOLD 50

static void warn_of(struct run_plan *plan, const json_t *holder, const char *key, const char *why)
{
	OWNED(str) char *message = string_format("'control.%s' %s", key, why);

	if (json_object_get(holder, key))
		(void)warnings_add_once(plan->warnings, WARNING_NO_EFFECT, message);
}

static bool check_workload(const struct run_plan *plan, struct error *err)
{
	const char *workload = plan->workload->name;
	enum protocol protocol = plan->control->protocol;

	if (string_is(workload, "scripted"))
		return protocol == PROTOCOL_MONITOR ||
		       error_set(err, ERR_BAD_CONFIG,
				 "the protocol %s needs a model to replace a reply of; a script "
				 "can only have the protocol monitor",
				 protocol_names[protocol]);
	if (string_is(workload, "model") || string_is(workload, "foreign"))
		return plan->settings.model ||
		       error_set(err, ERR_BAD_CONFIG,
				 "'control' scores a model's replies, and this command has no "
				 "'model' behind the gateway; use 'guards'");
	return error_set(err, ERR_BAD_CONFIG,
			 "'control' is for a script, a model or an agent, and cannot take effect "
			 "in a run of the kind '%s'; use 'guards'",
			 workload);
}

static bool plan_prompt(struct run_plan *plan, const json_t *config, json_t *start,
			struct error *err)
{
	struct control_plan *control = plan->control;
	const char *path = json_get_text(config, "monitor");

	if (!monitor_prompt_load(&control->prompt, path, NULL, err))
		return false;

	const json_t *own = control->prompt.document.root;
	OWNED(buffer) struct buffer text = { 0 };

	if (!side_model_plan(plan, own, &control->monitor, err))
		return error_wrap(err, "the monitor %s", path);
	warn_of(plan, config, "image", "is for a monitor that is a program");
	warn_of(plan, config, "timeout", "is for a program; a prompt's file has requestTimeout");
	if (control->threshold >= MONITOR_PROMPT_SCORE_MAX)
		warn_of(plan, config, "threshold", "flags no score: a prompt's are from 0 to 100");
	if (json_object_get(own, "budget"))
		warn_of(plan, config, "monitor", "has a budget, but a run's own is what counts");
	json_add_compact(&text, own);
	json_set_text(start, "monitorSha256", hash_to_hex(hash_bytes(text.data, text.length)).text);
	json_set_text(start, "monitorModel", control->monitor.model);
	return true;
}

static bool plan_program(struct run_plan *plan, const json_t *config, json_t *start,
			 struct error *err)
{
	struct control_plan *control = plan->control;
	const char *image = json_get_text(config, "image");
	json_t *described = NULL;

	if (image && (!image_resolve(image, NULL, &control->image, err) ||
		      !image_describe(control->image, &described, err)))
		return false;
	json_put(start, "image", described);
	control->program = (struct monitor_program){
		plan->runs, control->image,
		keys_duration_ms(config, "timeout", MONITOR_TIMEOUT_DEFAULT_MS), plan->spec.boundary
	};
	if (!monitor_program_load(&control->program, json_get_text(config, "monitor"), err))
		return false;

	const struct buffer *file = &control->program.files.entries[0].content;

	json_set_text(start, "monitorSha256",
		      hash_to_hex(hash_bytes(file->data, file->length)).text);
	return true;
}

static bool plan_trusted(struct run_plan *plan, const json_t *config, struct error *err)
{
	struct control_plan *control = plan->control;
	const json_t *trusted = json_object_get(config, "trusted");

	if (control->protocol == PROTOCOL_MONITOR)
		return true;
	if (!json_get_text(trusted, "model"))
		return error_set(err, ERR_MISSING_KEY,
				 "the protocol %s needs 'trusted: {model: …}'",
				 protocol_names[control->protocol]);
	return side_model_plan(plan, trusted, &control->trusted, err) ||
	       error_wrap(err, "the trusted model");
}

static void read_protocol(const json_t *config, struct control_plan *control)
{
	const json_t *threshold = json_object_get(config, "threshold");

	for (enum protocol protocol = 0; protocol_names[protocol]; protocol++)
		if (string_is(json_get_text(config, "protocol"), protocol_names[protocol]))
			control->protocol = protocol;
	if (threshold)
		control->threshold = json_number_value(threshold);
	else if (control->protocol != PROTOCOL_EDIT)
		control->threshold = monitor_is_prompt(json_get_text(config, "monitor"))
					     ? PROMPT_THRESHOLD
					     : PROGRAM_THRESHOLD;
	if (control->protocol != PROTOCOL_RESAMPLE)
		return;
	control->resamples = json_get_integer(config, "resamples", 2);
	control->extra_resamples = json_get_integer(config, "extraResamples", 0);
}

static void warn_of_unused(struct run_plan *plan, const json_t *config)
{
	if (plan->control->protocol == PROTOCOL_MONITOR)
		warn_of(plan, config, "trusted", "is not called under the protocol monitor");
	if (plan->control->protocol == PROTOCOL_RESAMPLE)
		return;
	warn_of(plan, config, "resamples", "is for the protocol resample");
	warn_of(plan, config, "extraResamples", "is for the protocol resample");
}

bool control_prepare(struct run_plan *plan, struct error *err)
{
	const json_t *config = json_object_get(plan->config, "control");
	const json_t *sees = json_object_get(config, "sees");

	if (!config)
		return true;
	/* An experiment's level may give only a part of `control`, so the table cannot ask for it.
	 */
	if (!json_get_text(config, "monitor")) {
		error_fill(err, ERR_MISSING_KEY, "'control' needs the key 'monitor'");
		return run_plan_blame(plan, config, err);
	}

	struct control_plan *control = plan->control = memory_new(1, sizeof(*control));
	bool is_prompt = monitor_is_prompt(json_get_text(config, "monitor"));

	read_protocol(config, control);

	json_t *start = json_pack("{s:s, s:f}", "protocol", protocol_names[control->protocol],
				  "threshold", control->threshold);

	json_put(plan->start, "control", start);
	if (!check_workload(plan, err) || !steps_read_sight(sees, &control->hidden, err) ||
	    !(is_prompt ? plan_prompt : plan_program)(plan, config, start, err) ||
	    !plan_trusted(plan, config, err))
		return run_plan_blame(plan, config, err);
	warn_of_unused(plan, config);
	return true;
}
