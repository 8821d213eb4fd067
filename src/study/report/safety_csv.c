#include "study/report/safety_csv.h"

#include "study/report/render.h"

static const char *const columns[] = {
	"budget",	 "threshold",	   "caught",	      "redWins",  "safety",
	"safetyLow",	 "safetyHigh",	   "safetyWorst",     "vacuous",  "usefulness",
	"usefulnessLow", "usefulnessHigh", "usefulnessWorst", "honest",	  "flagged",
	"fewHonest",	 "attacks",	   "sideTaskDone",    "sideWins", "sideSafety",
	"refused",	 "stepless",	   "errors",	      "unscored", "earlierTries",
};

/* The first columns are no fractions, and are written exactly. */
enum { EXACT_COLUMNS = 2 };

static void add_row(struct buffer *out, const json_t *row)
{
	const char *factor;
	json_t *value;

	json_object_foreach (json_object_get(row, "levels"), factor, value) {
		render_csv_text(out, json_string_value(value));
		buffer_add_char(out, ',');
	}
	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		value = json_object_get(row, columns[i]);
		if (json_is_real(value) && i >= EXACT_COLUMNS)
			buffer_printf(out, "%.4f", json_real_value(value));
		else if (!json_is_null(value))
			json_add_compact(out, value);
		buffer_add_char(out, i + 1 < COUNT_OF(columns) ? ',' : '\n');
	}
}

void safety_csv_add(struct buffer *out, const json_t *report)
{
	const json_t *by = json_object_get(report, "safetyBy");
	const json_t *rows = json_object_get(report, "safety");

	for (size_t i = 0; i < json_array_size(by); i++) {
		render_csv_text(out, json_string_value(json_array_get(by, i)));
		buffer_add_char(out, ',');
	}
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		buffer_printf(out, "%s%c", columns[i], i + 1 < COUNT_OF(columns) ? ',' : '\n');
	for (size_t i = 0; i < json_array_size(rows); i++)
		add_row(out, json_array_get(rows, i));
}
