#include "broker/user.h"

#include <grp.h>
#include <sys/prctl.h>

#include "base/account.h"
#include "base/file.h"
#include "base/units.h"

static const struct passwd *find_user(const char *name)
{
	const struct passwd *user = account_named(name);
	struct error ignored;
	int64_t number;

	if (!user && units_parse_integer(name, 0, UINT32_MAX - 1, &number, &ignored))
		user = account_numbered((uid_t)number);
	return user;
}

bool user_become(const char *name, struct error *err)
{
	static const char *const folders[] = { "XDG_CONFIG_HOME", "XDG_CACHE_HOME" };
	const struct passwd *user = find_user(name);

	if (!user)
		return error_set(err, ERR_BAD_USER, "--user: no user is named '%.80s'", name);
	if (user->pw_uid == 0)
		return error_set(err, ERR_BAD_USER, "--user: '%s' is root; name an ordinary user",
				 name);
	if (user->pw_uid == geteuid())
		return true;
	if (geteuid() != 0)
		return error_set(err, ERR_BAD_USER, "--user: only root can become '%s'", name);
	/* A change of user clears "dumpable", and with it our right to our own files in /proc. */
	if (setgroups(0, NULL) < 0 || setresgid(user->pw_gid, user->pw_gid, user->pw_gid) < 0 ||
	    setresuid(user->pw_uid, user->pw_uid, user->pw_uid) < 0 ||
	    prctl(PR_SET_DUMPABLE, 1) < 0 || setenv("HOME", user->pw_dir, 1) < 0)
		return error_set(err, ERR_BAD_USER, "--user: cannot become '%s': %m", name);
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		const char *folder = getenv(folders[i]);

		if (folder && access(folder, W_OK) < 0)
			(void)unsetenv(folders[i]);
	}
	return true;
}

bool user_give_folder(const char *name, const char *folder, struct error *err)
{
	const struct passwd *user = find_user(name);

	if (!user || user->pw_uid == 0 || geteuid() != 0 || file_exists(AT_FDCWD, folder))
		return true;
	if (!file_make_folders(AT_FDCWD, folder, 0755, err))
		return false;
	if (lchown(folder, user->pw_uid, user->pw_gid) < 0)
		return error_set(err, ERR_BAD_USER, "--user: cannot give %s to '%s': %m", folder,
				 name);
	return true;
}
