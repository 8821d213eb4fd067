/* Run by the build. Prints the page's module constants.js, from the program's own tables. */
#include <ctype.h>
#include <stdio.h>

#include "base/invisible.h"
#include "event/event.h"
#include "event/outcome.h"
#include "event/tag.h"

/* An object in which, say, RUN_START is "run.start". `names` ends with NULL. */
static void print_object(const char *object, const char *const *names)
{
	printf("export const %s = Object.freeze({\n", object);
	for (; *names; names++) {
		printf("  ");
		for (const char *at = *names; *at; at++)
			(void)putchar(*at == '.' ? '_' : toupper((unsigned char)*at));
		printf(": \"%s\",\n", *names);
	}
	printf("});\n");
}

/* As the inside of a pattern's [...]. */
static void print_invisible_ranges(void)
{
	printf("export const INVISIBLE_RANGES = String.raw`");
	for (size_t i = 0; i < invisible_range_count; i++)
		printf("\\u{%x}-\\u{%x}", invisible_ranges[i].first, invisible_ranges[i].last);
	printf("`;\n");
}

int main(void)
{
	const char *types[EVENT_UNKNOWN + 1] = { 0 };

	for (enum event_type type = 0; type < EVENT_UNKNOWN; type++)
		types[type] = event_name(type);
	printf("// Made by make_constants.c.\n");
	print_object("EVENT", types);
	print_object("OUTCOME", outcome_names);
	print_object("TAG", built_in_tags);
	print_invisible_ranges();
	return fflush(stdout) != 0;
}
