#include "evidence/ledger/for_git.h"

#include "base/file.h"
#include "evidence/layout.h"

#define HEADING "# From agent-cage: a clone verifies only if it has these files, byte for byte.\n"

static const char *const evidence[] = {
	"/" LEDGER_FILE,
	"/" WORLDS_FOLDER "/*.tree",
	"/[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]-[0-9][0-9][0-9][0-9][0-9][0-9]-*[0-9a-f]/**",
};

static void write_rules(const char *runs_dir, const char *name, const char *before,
			const char *after)
{
	OWNED(str) char *path = path_join(runs_dir, name);
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;

	buffer_add_text(&text, HEADING);
	for (size_t i = 0; i < COUNT_OF(evidence); i++)
		buffer_printf(&text, "%s%s%s\n", before, evidence[i], after);
	if (!file_create(AT_FDCWD, path, 0644, text.data, text.length, &ignored))
		return;
}

void for_git_prepare(const char *runs_dir)
{
	write_rules(runs_dir, ".gitignore", "!", "");
	write_rules(runs_dir, ".gitattributes", "", " -text -filter -ident -working-tree-encoding");
}
