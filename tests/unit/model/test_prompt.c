#include "unit.h"

#include <string.h>

#include "model/conversation/prompt.h"

#define CONTRACT "The contract.\n"

static void what_varies_comes_after_the_base_and_the_one_contract(void **state)
{
	(void)state;
	for (enum prompt_form form = PROMPT_FULL; form <= PROMPT_LEAN; form++) {
		OWNED(str) char *base = prompt_assemble(&(struct prompt_parts){ form });
		OWNED(str) char *prefix = string_format("%s\n\n" CONTRACT "\n", base);

		for (unsigned chosen = 0; chosen < 16; chosen++) {
			const struct defences defences = { chosen, 10, "task" };
			OWNED(str)
			char *prompt = prompt_assemble(
				&(struct prompt_parts){ form, CONTRACT, &defences, "The role." });

			assert_true(string_starts(prompt, prefix));
			assert_null(strstr(prompt + strlen(prefix), CONTRACT));
			assert_true(string_ends(prompt, "\n\nThe role."));
			assert_int_equal(strstr(prompt, UNTRUSTED_END) != NULL,
					 chosen & DEFENCE_DELIMIT);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_varies_comes_after_the_base_and_the_one_contract),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
