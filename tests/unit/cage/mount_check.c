/*
 * Gives the launcher's check of the mounts a list from standard input, since no kernel would show
 * it a wrong one. Each argument is a path that the layout is wrongly made to call scratch space.
 */
#include "cage/native/launcher/launcher.h"

int main(int argc, char **argv)
{
	static struct launch launch;

	for (size_t i = 0; i < layout_row_count; i++)
		if (layout_row_applies(&layout_rows[i], false))
			launch.rows[launch.row_count++] = layout_rows[i];
	for (int i = 1; i < argc && launch.row_count < MAX_ROWS; i++)
		launch.rows[launch.row_count++] =
			(struct layout_row){ argv[i], LAYOUT_SCRATCH, ACCESS_OWN };
	check_mount_list(&launch, stdin);
	return 0;
}
