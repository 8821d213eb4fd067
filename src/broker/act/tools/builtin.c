#include "broker/act/tools/builtin.h"

const struct tool *const builtin_tools[] = {
	&exec_tool,
	&read_file_tool,
	&write_file_tool,
	&list_files_tool,
	&read_inbox_tool,
	&finish_tool,
	NULL,
};
