/*
 * The least that a witness can cost. Runs a command that stops at each open and exec, as a workload
 * does, and lets it go on at once. There is no jail, and nothing is looked at or recorded.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define IOCTL_SET_FLAGS SECCOMP_IOW(4, __u64)
#define FLAG_SYNC_WAKE_UP 1UL

static void *answer(void *context)
{
	int listener = *(const int *)context;

	for (;;) {
		struct seccomp_notif notice = { 0 };
		struct seccomp_notif_resp go_on = { .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };

		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
			continue;
		go_on.id = notice.id;
		(void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &go_on);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };
	static int listener;
	pthread_t answerer;
	int status = 0;

	if (argc < 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return EXIT_FAILURE;
	listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
	if (listener < 0 || pthread_create(&answerer, NULL, answer, &listener) != 0) {
		perror("floor");
		return EXIT_FAILURE;
	}
	(void)ioctl(listener, IOCTL_SET_FLAGS, FLAG_SYNC_WAKE_UP);

	pid_t child = fork();

	if (child == 0) {
		(void)execvp(argv[1], argv + 1);
		_exit(EXIT_FAILURE);
	}
	return waitpid(child, &status, 0) == child && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
