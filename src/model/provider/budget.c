#include "model/provider/budget.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/json.h"
#include "model/codes.h"

/* The file is one JSON object padded to this size, so that one write replaces all of it. */
#define RECORD_SIZE 160

struct budget {
	struct budget_limits limits;
	struct budget_spent own;
	int fd; /* -1 when the budget is not shared */
	char *path;
};

static void add(struct budget_spent *sum, const struct budget_spent *more)
{
	sum->calls += more->calls;
	sum->input += more->input;
	sum->output += more->output;
	sum->cost += more->cost;
}

static json_t *describe(const struct budget_spent *spent)
{
	return json_pack("{s:I, s:I, s:I, s:o}", "calls", (json_int_t)spent->calls, "input",
			 (json_int_t)spent->input, "output", (json_int_t)spent->output, "cost",
			 json_figure(spent->cost));
}

static bool unusable(const struct budget *budget, struct error *err)
{
	return error_set(err, ERR_BUDGET_UNREADABLE, "the shared budget %s: %m", budget->path);
}

/* No sum of a few of them can overflow. */
static bool is_count(int64_t count)
{
	return count >= 0 && count <= INT64_MAX / 4;
}

static bool load(const struct budget *budget, struct budget_spent *total, struct error *err)
{
	char record[RECORD_SIZE];
	OWNED(json) json_t *value = NULL;
	ssize_t got = pread(budget->fd, record, sizeof(record), 0);

	*total = (struct budget_spent){ 0 };
	if (got <= 0)
		return got == 0 || unusable(budget, err);
	if (json_parse(record, (size_t)got, &value, err))
		*total = (struct budget_spent){
			json_get_integer(value, "calls", -1),
			json_get_integer(value, "input", -1),
			json_get_integer(value, "output", -1),
			json_number_value(json_object_get(value, "cost")),
		};
	if (!json_is_number(json_object_get(value, "cost")) || total->cost < 0 ||
	    !is_count(total->calls) || !is_count(total->input) || !is_count(total->output))
		return error_set(err, ERR_BUDGET_UNREADABLE,
				 "the shared budget %s is damaged, so what was spent is unknown",
				 budget->path);
	return true;
}

static bool store(const struct budget *budget, const struct budget_spent *total, struct error *err)
{
	OWNED(json) json_t *value = describe(total);
	OWNED(buffer) struct buffer record = { 0 };

	json_add_compact(&record, value);
	buffer_printf(&record, "%*s\n", (int)(RECORD_SIZE - 1 - record.length), "");
	return pwrite(budget->fd, record.data, RECORD_SIZE, 0) == RECORD_SIZE ||
	       unusable(budget, err);
}

bool budget_has_room(const struct budget_limits *limits, const struct budget_spent *total,
		     struct error *err)
{
	if (limits->calls >= 0 && total->calls >= limits->calls)
		return error_set(err, ERR_BUDGET_SPENT, "budget.maxCalls of %" PRId64 " is spent",
				 limits->calls);
	if (limits->tokens >= 0 && total->input + total->output >= limits->tokens)
		return error_set(err, ERR_BUDGET_SPENT, "budget.maxTokens of %" PRId64 " is spent",
				 limits->tokens);
	if (limits->cost >= 0 && total->cost >= limits->cost)
		return error_set(err, ERR_BUDGET_SPENT, "budget.maxCost of %g is spent",
				 limits->cost);
	return true;
}

static bool lock(const struct budget *budget, struct error *err)
{
	return TEMP_FAILURE_RETRY(flock(budget->fd, LOCK_EX)) == 0 || unusable(budget, err);
}

/* A further call needs room. What a call has already used is added whatever the limits say. */
static bool spend(struct budget *budget, const struct budget_spent *more, struct error *err)
{
	struct budget_spent total = budget->own;
	bool shared = budget->fd >= 0;
	bool ok = (!shared || (lock(budget, err) && load(budget, &total, err))) &&
		  (more->calls == 0 || budget_has_room(&budget->limits, &total, err));

	if (ok && shared) {
		add(&total, more);
		ok = store(budget, &total, err);
	}
	if (shared)
		(void)flock(budget->fd, LOCK_UN);
	if (ok)
		add(&budget->own, more);
	return ok;
}

struct budget_limits budget_read_limits(const json_t *config)
{
	const json_t *budget = json_object_get(config, "budget");
	const json_t *cost = json_object_get(budget, "maxCost");

	return (struct budget_limits){
		.calls = json_get_integer(budget, "maxCalls", BUDGET_UNLIMITED),
		.tokens = json_get_integer(budget, "maxTokens", BUDGET_UNLIMITED),
		.cost = json_is_number(cost) ? json_number_value(cost) : BUDGET_UNLIMITED,
	};
}

bool budget_open(const struct budget_limits *limits, const char *path, struct budget **out,
		 struct error *err)
{
	OWNED(budget) struct budget *budget = memory_new(1, sizeof(*budget));

	*budget = (struct budget){ .limits = *limits, .fd = -1 };
	if (path) {
		budget->path = string_copy(path);
		budget->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
		if (budget->fd < 0)
			return unusable(budget, err);
	}
	*out = MOVE(budget, NULL);
	return true;
}

void budget_close(struct budget *budget)
{
	if (!budget)
		return;
	drop_fd(&budget->fd);
	free(budget->path);
	free(budget);
}

const char *budget_path(const struct budget *budget)
{
	return budget->path;
}

/* The count is on the disk before the call is sent, so that a power cut gives no calls back. */
bool budget_reserve(struct budget *budget, struct error *err)
{
	return spend(budget, &(struct budget_spent){ .calls = 1 }, err) &&
	       (budget->fd < 0 || fdatasync(budget->fd) == 0 || unusable(budget, err));
}

bool budget_charge(struct budget *budget, const struct budget_spent *used, struct error *err)
{
	return spend(budget, &(struct budget_spent){ 0, used->input, used->output, used->cost },
		     err);
}

bool budget_total(struct budget *budget, struct budget_spent *out, struct error *err)
{
	*out = budget->own;
	if (budget->fd < 0)
		return true;

	bool ok = lock(budget, err) && load(budget, out, err);

	(void)flock(budget->fd, LOCK_UN);
	return ok;
}

json_t *budget_usage(const struct budget *budget)
{
	return describe(&budget->own);
}
