#include "cage/file_user.h"

#include <signal.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

struct file_user file_user_switch(const struct jail *jail)
{
	struct file_user user = { .switched = jail && jail->ready.host_uid != geteuid() };

	if (user.switched) {
		user.dumpable = prctl(PR_GET_DUMPABLE);
		user.parent = getppid();
		(void)prctl(PR_GET_PDEATHSIG, &user.death_signal);
		(void)setfsgid(jail->ready.host_gid);
		(void)setfsuid(jail->ready.host_uid);
	}
	return user;
}

/* A change of file-system ids makes the kernel forget two settings, which are put back. */
void drop_file_user(const struct file_user *user)
{
	if (!user->switched)
		return;
	(void)setfsuid(geteuid());
	(void)setfsgid(getegid());
	(void)prctl(PR_SET_DUMPABLE, user->dumpable);
	(void)prctl(PR_SET_PDEATHSIG, user->death_signal);
	if (user->death_signal != 0 && getppid() != user->parent)
		(void)raise(user->death_signal);
}
