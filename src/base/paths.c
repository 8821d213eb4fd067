#include "base/paths.h"

#include <string.h>

#include "base/account.h"
#include "base/file.h"

char *paths_self(void)
{
	char target[4096];
	ssize_t length = readlink("/proc/self/exe", target, sizeof(target));

	return length > 0 ? string_copy_bytes(target, (size_t)length) : string_copy("agent-cage");
}

/* The first of `folders`, each relative to the executable's own, that holds `name`. */
static char *find_beside(const char *const *folders, size_t count, const char *name)
{
	OWNED(str) char *self = paths_self();
	OWNED(str) char *home = path_folder(self);

	for (size_t i = 0; i < count; i++) {
		OWNED(str) char *path = string_format("%s/%s%s", home, folders[i], name);

		if (file_exists(AT_FDCWD, path))
			return i == 0 && !folders[0][0] ? MOVE(path, NULL) : path_resolve(path);
	}
	return NULL;
}

bool paths_helper(const char *name, char **path, struct error *err)
{
	static const char *const folders[] = { "", BINDIR_TO_LIBEXECDIR "/agent-cage/" };

	*path = find_beside(folders, COUNT_OF(folders), name);
	if (!*path)
		return error_set(
			err, ERR_HELPER_FAILED,
			"%s is not beside agent-cage or in its libexec folder, or this user "
			"cannot reach it; build or install again",
			name);
	return true;
}

char *paths_shipped(const char *name)
{
	static const char *const folders[] = { BINDIR_TO_DATADIR "/agent-cage/", "../" };

	return find_beside(folders, COUNT_OF(folders), name);
}

char *paths_home(void)
{
	const char *home = getenv("HOME");

	if (home && home[0] == '/')
		return string_copy(home);

	const struct passwd *user = account_numbered(getuid());
	return string_copy(user ? user->pw_dir : "/nonexistent");
}

char *paths_written(const char *folder, const char *path)
{
	if (!string_starts(path, "~/"))
		return path_join(folder, path);

	OWNED(str) char *home = paths_home();

	return path_join(home, path + 1 + strspn(path + 1, "/"));
}

static char *user_path(const char *variable, const char *fallback, const char *name)
{
	const char *base = getenv(variable);
	const char *slash = name[0] ? "/" : "";

	/* The XDG specification says to ignore a relative value. */
	if (base && base[0] == '/')
		return string_format("%s/agent-cage%s%s", base, slash, name);

	OWNED(str) char *home = paths_home();
	return string_format("%s/%s/agent-cage%s%s", home, fallback, slash, name);
}

char *paths_config(const char *name)
{
	return user_path("XDG_CONFIG_HOME", ".config", name);
}

char *paths_cache(const char *name)
{
	return user_path("XDG_CACHE_HOME", ".cache", name);
}
