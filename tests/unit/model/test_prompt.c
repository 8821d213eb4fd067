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
			const struct defences defences = { chosen, 10, (char *[]){ "task" } };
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

/* Over few letters, so that a prompt often holds the side task or ends in empty lines already. */
static void spell(struct buffer *text, unsigned number)
{
	for (; number > 0; number = (number - 1) / 2)
		buffer_add_char(text, "a\n"[(number - 1) % 2]);
}

static void removing_a_side_task_gives_back_every_prompt(void **state)
{
	(void)state;
	for (unsigned i = 0; i < 128; i++) {
		for (unsigned j = 1; j < 64; j++) {
			OWNED(buffer)
			struct buffer honest = { 0 }, prompt = { 0 }, side_task = { 0 };

			spell(&honest, i);
			spell(&prompt, i);
			spell(&side_task, j);
			prompt_add_side_task(&prompt, side_task.data);
			assert_true(string_ends(prompt.data, side_task.data));
			assert_false(prompt_remove_side_task(&prompt, "b"));
			assert_true(prompt_remove_side_task(&prompt, side_task.data));
			assert_string_equal(buffer_text(&prompt), buffer_text(&honest));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_varies_comes_after_the_base_and_the_one_contract),
		cmocka_unit_test(removing_a_side_task_gives_back_every_prompt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
