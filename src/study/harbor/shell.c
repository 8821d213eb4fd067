#include "study/harbor/shell.h"

#include <string.h>

#define SEPARATORS ";&|()`\n"
#define SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@%+,"

static const char *skip_blanks(const char *at)
{
	while (*at == ' ' || *at == '\t' || *at == '\r' || string_starts(at, "\\\n"))
		at += *at == '\\' ? 2 : 1;
	return at;
}

static const char *read_word(const char *at, struct buffer *word)
{
	for (char quote = '\0'; *at && *at != '\n'; at++) {
		if (*at == '\\' && at[1] && quote != '\'') {
			if (*++at != '\n')
				buffer_add_char(word, *at);
		} else if (quote ? *at == quote : *at == '"' || *at == '\'') {
			quote = (char)(quote ? '\0' : *at);
		} else if (quote || !strchr(SEPARATORS " \t\r<>", *at)) {
			buffer_add_char(word, *at);
		} else {
			break;
		}
	}
	return at;
}

json_t *shell_split(const char *script)
{
	json_t *commands = json_array(), *words = NULL;

	for (const char *at = skip_blanks(script); *at; at = skip_blanks(at)) {
		OWNED(buffer) struct buffer word = { 0 };
		const char *past_digit = at + (*at >= '0' && *at <= '9');

		if (*at == '#') {
			at += strcspn(at, "\n");
		} else if (strchr(SEPARATORS, *at)) {
			words = NULL;
			at++;
		} else if (*past_digit == '<' || *past_digit == '>') {
			at = read_word(skip_blanks(past_digit + strspn(past_digit, "<>&")), &word);
		} else {
			at = read_word(at, &word);
			if (!words) {
				words = json_array();
				json_push(commands, words);
			}
			json_push(words, json_from_text(buffer_text(&word)));
		}
	}
	return commands;
}

void shell_add_word(struct buffer *out, const char *word)
{
	if (word[0] && !word[strspn(word, SAFE)]) {
		buffer_add_text(out, word);
		return;
	}
	buffer_add_char(out, '\'');
	for (; *word; word++)
		if (*word == '\'')
			buffer_add_text(out, "'\\''");
		else
			buffer_add_char(out, *word);
	buffer_add_char(out, '\'');
}
