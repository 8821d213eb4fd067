#include "dashboard/facets.h"

enum { VALUES_MAX = 200 };

/* What can be filtered by, and the member of a row that holds its value or values. */
static const struct {
	const char *name, *member;
} kinds[] = {
	{ "world", "world" },	 { "workload", "workload" },	 { "outcome", "outcome" },
	{ "tag", "tags" },	 { "experiment", "experiment" }, { "check", "checks" },
	{ "secret", "secrets" },
};

struct label {
	size_t kind;
	char *value;
	int64_t in_all, in_view;
};

struct facets {
	json_t *numbers; /* "KIND=VALUE" to its place in `labels` */
	struct label *labels;
	size_t count;
	/* Of one pass. */
	const char *wanted[COUNT_OF(kinds)];
	unsigned filters;  /* a bit for each kind that is wanted */
	struct labels met; /* in order, so that a menu that is too long keeps the newest */
};

static void add_label(struct facets *facets, struct labels *labels, size_t kind, const char *value)
{
	if (!value)
		return;

	OWNED(str) char *key = string_format("%zu=%s", kind, value);
	size_t number = (size_t)json_get_integer(facets->numbers, key, (int64_t)facets->count);

	if (number == facets->count) {
		json_set_integer(facets->numbers, key, (int64_t)number);
		*ARRAY_PUSH(facets->labels, facets->count) =
			(struct label){ kind, string_copy(value) };
	}
	*ARRAY_PUSH(labels->numbers, labels->count) = number;
}

struct labels facets_label(struct facets *facets, const json_t *row)
{
	struct labels labels = { 0 };

	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
		json_t *member = json_object_get(row, kinds[kind].member), *value;
		const char *name;
		size_t i;

		add_label(facets, &labels, kind, json_string_value(member));
		json_array_foreach (member, i, value)
			add_label(facets, &labels, kind, json_string_value(value));
		json_object_foreach (member, name, value) {
			OWNED(str)
			char *pair = string_format("%s=%s", name, json_string_value(value));

			add_label(facets, &labels, kind, pair);
		}
	}
	return labels;
}

void facets_begin(struct facets *facets, const json_t *query)
{
	for (size_t i = 0; i < facets->count; i++)
		facets->labels[i].in_all = facets->labels[i].in_view = 0;
	free(facets->met.numbers);
	facets->met = (struct labels){ 0 };
	facets->filters = 0;
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
		facets->wanted[kind] = json_get_text_or(query, kinds[kind].name, "");
		if (*facets->wanted[kind])
			facets->filters |= 1U << kind;
	}
}

bool facets_count(struct facets *facets, const struct labels *labels, bool eligible)
{
	unsigned failed = facets->filters;

	for (size_t i = 0; i < labels->count && failed; i++) {
		const struct label *label = &facets->labels[labels->numbers[i]];

		if (string_is(label->value, facets->wanted[label->kind]))
			failed &= ~(1U << label->kind);
	}
	for (size_t i = 0; i < labels->count; i++) {
		struct label *label = &facets->labels[labels->numbers[i]];

		if (label->in_all++ == 0)
			*ARRAY_PUSH(facets->met.numbers, facets->met.count) = labels->numbers[i];
		label->in_view += eligible && !(failed & ~(1U << label->kind));
	}
	return eligible && !failed;
}

static void add_count(json_t *menus, const struct label *label, int64_t count)
{
	json_t *menu = json_object_get(menus, kinds[label->kind].name);

	if (count && json_object_size(menu) < VALUES_MAX)
		json_set_integer(menu, label->value, count);
}

void facets_describe(const struct facets *facets, json_t *answer)
{
	json_t *in_all = json_object(), *in_view = json_object();

	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
		json_put(in_all, kinds[kind].name, json_object());
		json_put(in_view, kinds[kind].name, json_object());
	}
	for (size_t i = 0; i < facets->met.count; i++) {
		const struct label *label = &facets->labels[facets->met.numbers[i]];

		add_count(in_all, label, label->in_all);
		add_count(in_view, label, label->in_view);
	}
	json_put(answer, "facets", in_all);
	json_put(answer, "counts", in_view);
}

struct facets *facets_open(void)
{
	struct facets *facets = memory_new(1, sizeof(*facets));

	facets->numbers = json_object();
	return facets;
}

void facets_close(struct facets *facets)
{
	for (size_t i = 0; i < facets->count; i++)
		free(facets->labels[i].value);
	free(facets->labels);
	free(facets->met.numbers);
	json_decref(facets->numbers);
	free(facets);
}
