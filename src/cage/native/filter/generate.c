/*
 * Compiles the system call policy into BPF during the build, and prints it as C.
 *
 * Usage: generate x86_64|aarch64 filters|reference|numbers
 *
 * After a check of the architecture, each filter has three parts:
 *   1. A binary search of the ranges of calls whose answer no argument changes. It is there for
 *      speed: the kernel compiles a filter, and tries it on every call number, at each load.
 *   2. Refusals by argument, since libseccomp cannot express "allow, unless the low 32 bits are X".
 *   3. libseccomp's binary tree, for every other call.
 *
 * `reference` leaves the first part to libseccomp too. A test holds the two to the same answers.
 */
#include <errno.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "cage/native/filter/policy.h"
#include "cage/native/launcher/filters.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SYSCALL_LIMIT 1024
#define NAME_OF(name, ...) #name,
#define LOW_HALF(argument) (offsetof(struct seccomp_data, args) + sizeof(uint64_t) * (argument))

/* A refusal is waived if this argument, in all its 64 bits, has this value. */
struct waiver {
	unsigned argument;
	uint32_t low, high;
};

static const struct waiver only_reads = { 2, 0, 0 };
static const struct waiver has_key = { 4, FILTER_KEY_LOW, FILTER_KEY_HIGH };

static const struct refusal {
	const char *name;
	unsigned argument;
	uint16_t test; /* BPF_JEQ: the argument is the value. BPF_JSET: it has one of its bits */
	uint32_t value;
	bool is_escape;
	const struct waiver *waivers[2];
} refusals[] = {
	{ "clone", 0, BPF_JSET, NEW_NAMESPACES, true, { NULL } },
	{ "unshare", 0, BPF_JSET, NEW_NAMESPACES_OF_UNSHARE, true, { NULL } },
	{ "ioctl", 1, BPF_JEQ, TIOCSTI, true, { NULL } },
	{ "ioctl", 1, BPF_JEQ, TIOCLINUX, true, { NULL } },
	{ "socket", 0, BPF_JEQ, AF_VSOCK, true, { NULL } },
	/* Another process's limits, and one's own mark (see launcher/wire.h). */
	{ "prlimit64", 0, BPF_JSET, UINT32_MAX, false, { &only_reads } },
	{ "prlimit64", 1, BPF_JEQ, RLIMIT_LOCKS, false, { &only_reads, &has_key } },
	{ "setrlimit", 0, BPF_JEQ, RLIMIT_LOCKS, false, { NULL } },
};

static const char *const witnessed[] = { WITNESSED_SYSCALLS(NAME_OF) };
static const char *const escapes[] = { ESCAPE_SYSCALLS(NAME_OF) };

static uint32_t architecture;
static bool with_ranges;

/* What the ranges can answer. One past the last means "ask the rest of the filter". */
static const uint32_t actions[] = { SCMP_ACT_ERRNO(ENOSYS), SCMP_ACT_ERRNO(EPERM), SCMP_ACT_NOTIFY,
				    SCMP_ACT_ALLOW };
static unsigned answers[SYSCALL_LIMIT + 1]; /* indexes into `actions`; the last is for all higher */

static void check(int result, const char *object)
{
	if (result >= 0)
		return;
	(void)fprintf(stderr, "cannot compile the filter for %s: %s\n", object, strerror(-result));
	exit(EXIT_FAILURE);
}

static void emit(unsigned code, unsigned if_true, unsigned if_false, size_t value)
{
	check(if_true <= UINT8_MAX && if_false <= UINT8_MAX ? 0 : -E2BIG, "a jump");
	(void)printf("\t{ 0x%02x, %u, %u, 0x%08zx },\n", code, if_true, if_false, value);
}

/* The broker answers a reported escape with the same error, and never lets it go on. */
static uint32_t escape_action(unsigned level)
{
	return level > 0 ? SCMP_ACT_NOTIFY : SCMP_ACT_ERRNO(EPERM);
}

static void emit_refusal(const struct refusal *rule, unsigned level)
{
	const unsigned load = BPF_LD | BPF_W | BPF_ABS;
	const unsigned equals = BPF_JMP | BPF_JEQ | BPF_K;
	unsigned waivers = 0;
	int number = seccomp_syscall_resolve_name_arch(architecture, rule->name);

	while (waivers < COUNT_OF(rule->waivers) && rule->waivers[waivers])
		waivers++;

	/* Each jump that leaves the rule skips four instructions a waiver, and the return. */
	check(number, rule->name);
	emit(load, 0, 0, offsetof(struct seccomp_data, nr));
	emit(equals, 0, 2 + 4 * waivers + 1, (size_t)number);
	emit(load, 0, 0, LOW_HALF(rule->argument));
	emit(BPF_JMP | BPF_K | rule->test, 0, 4 * waivers + 1, rule->value);
	while (waivers-- > 0) {
		const struct waiver *waiver = rule->waivers[waivers];

		emit(load, 0, 0, LOW_HALF(waiver->argument));
		emit(equals, 0, 2, waiver->low);
		emit(load, 0, 0, LOW_HALF(waiver->argument) + sizeof(uint32_t));
		emit(equals, 4 * waivers + 1, 0, waiver->high);
	}
	emit(BPF_RET | BPF_K, 0, 0, rule->is_escape ? escape_action(level) : SCMP_ACT_ERRNO(EPERM));
}

/* `firsts` begin two or more ranges. `after` instructions lie between these and the returns. */
static void emit_search(const unsigned *firsts, unsigned count, unsigned after)
{
	unsigned low = count / 2, high = count - low;

	emit(BPF_JMP | BPF_JGE | BPF_K, low - 1 + (high > 1 ? 0 : after + answers[firsts[low]]),
	     low > 1 ? 0 : high - 1 + after + answers[firsts[0]], firsts[low]);
	if (low > 1)
		emit_search(firsts, low, high - 1 + after);
	if (high > 1)
		emit_search(firsts + low, high, after);
}

static void emit_ranges(void)
{
	unsigned firsts[SYSCALL_LIMIT + 1];
	unsigned count = 0;

	answers[SYSCALL_LIMIT] = COUNT_OF(actions);
	for (unsigned number = 0; number <= SYSCALL_LIMIT; number++)
		if (number == 0 || answers[number] != answers[number - 1])
			firsts[count++] = number;
	emit(BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(struct seccomp_data, nr));
	emit_search(firsts, count, 0);
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		emit(BPF_RET | BPF_K, 0, 0, actions[i]);
}

static bool has_refusal(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(refusals); i++)
		if (strcmp(refusals[i].name, name) == 0)
			return true;
	return false;
}

/* A call that this architecture lacks, or this libseccomp does not know, stays at ENOSYS. */
static void add(scmp_filter_ctx filter, uint32_t action, const char *name, unsigned count,
		const struct scmp_arg_cmp *tests)
{
	int number = seccomp_syscall_resolve_name_arch(architecture, name);

	if (number < 0)
		return;
	check(number < SYSCALL_LIMIT ? 0 : -E2BIG, name);
	answers[number] = count == 0 && !has_refusal(name) ? 0 : COUNT_OF(actions);
	while (answers[number] < COUNT_OF(actions) && actions[answers[number]] != action)
		answers[number]++;
	if (!with_ranges || answers[number] == COUNT_OF(actions))
		check(seccomp_rule_add_array(filter, action, seccomp_syscall_resolve_name(name),
					     count, tests),
		      name);
}

/* Any other protocol is more of the kernel, loaded on demand, with calls that nothing witnesses. */
static void add_ip_sockets(scmp_filter_ctx filter, scmp_datum_t family)
{
	static const struct {
		scmp_datum_t type, protocol;
	} kinds[] = {
		{ SOCK_STREAM, 0 },
		{ SOCK_STREAM, IPPROTO_TCP },
		{ SOCK_DGRAM, 0 },
		{ SOCK_DGRAM, IPPROTO_UDP },
	};
	const scmp_datum_t type_bits = 0xf; /* the rest are flags */

	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		const struct scmp_arg_cmp tests[] = {
			SCMP_A0(SCMP_CMP_EQ, family),
			SCMP_A1(SCMP_CMP_MASKED_EQ, type_bits, kinds[i].type),
			SCMP_A2(SCMP_CMP_EQ, kinds[i].protocol),
		};

		add(filter, SCMP_ACT_ALLOW, "socket", COUNT_OF(tests), tests);
	}
}

static void add_sockets(scmp_filter_ctx filter, unsigned level)
{
	const struct scmp_arg_cmp interfaces[] = { SCMP_A0(SCMP_CMP_EQ, AF_NETLINK),
						   SCMP_A2(SCMP_CMP_EQ, 0 /* NETLINK_ROUTE */) };

	add(filter, SCMP_ACT_ALLOW, "socket", 1, &SCMP_A0(SCMP_CMP_EQ, AF_UNIX));
	add_ip_sockets(filter, AF_INET);
	add_ip_sockets(filter, AF_INET6);
	add(filter, SCMP_ACT_ALLOW, "socket", COUNT_OF(interfaces), interfaces);
	add(filter, SCMP_ACT_ALLOW, "socketpair", 1, &SCMP_A0(SCMP_CMP_EQ, AF_UNIX));
	if (level > 0) /* send() is sendto() with no address, and there is nothing to see in it */
		add(filter, SCMP_ACT_ALLOW, "sendto", 1, &SCMP_A4(SCMP_CMP_EQ, 0));
}

static scmp_filter_ctx build_tree(unsigned level)
{
#define LEVEL_OF(name, from_level, ...) from_level,
	static const unsigned witnessed_from[] = { WITNESSED_SYSCALLS(LEVEL_OF) };
	char allowed[] = ALLOWED_SYSCALLS;
	char *rest = NULL;
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

	check(filter ? 0 : -ENOMEM, "the default");
	memset(answers, 0, sizeof(answers));
	if (architecture != seccomp_arch_native()) {
		check(seccomp_arch_add(filter, architecture), "the architecture");
		check(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE), "the architecture");
	}
	check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, escape_action(level)), "i386, x32");
	check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "the binary tree");
	for (char *name = strtok_r(allowed, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
		add(filter, SCMP_ACT_ALLOW, name, 0, NULL);
	for (size_t i = 0; i < COUNT_OF(escapes); i++)
		add(filter, escape_action(level), escapes[i], 0, NULL);
	for (size_t i = 0; i < COUNT_OF(witnessed); i++) {
		bool reports = level >= witnessed_from[i];
		bool if_addressed = reports && strcmp(witnessed[i], "sendto") == 0;

		add(filter, reports ? SCMP_ACT_NOTIFY : SCMP_ACT_ALLOW, witnessed[i], if_addressed,
		    &SCMP_A4(SCMP_CMP_NE, 0));
	}
	add_sockets(filter, level);
	return filter;
}

static void emit_filter(unsigned level)
{
	scmp_filter_ctx tree = build_tree(level);
	FILE *compiled = tmpfile();
	struct sock_filter instruction;

	check(compiled ? seccomp_export_bpf(tree, fileno(compiled)) : -errno, "export");
	check(fseek(compiled, 0, SEEK_SET), "export");
	(void)printf("static struct sock_filter level%u[] = {\n", level);
	emit(BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(struct seccomp_data, arch));
	emit(BPF_JMP | BPF_JEQ | BPF_K, 1, 0, architecture);
	emit(BPF_RET | BPF_K, 0, 0, escape_action(level));
	if (with_ranges)
		emit_ranges();
	for (size_t i = 0; i < COUNT_OF(refusals); i++)
		emit_refusal(&refusals[i], level);
	while (fread(&instruction, sizeof(instruction), 1, compiled) == 1)
		emit(instruction.code, instruction.jt, instruction.jf, instruction.k);
	(void)printf("};\n");
	(void)fclose(compiled);
	seccomp_release(tree);
}

static void emit_filters(void)
{
	(void)printf("#include \"cage/native/launcher/filters.h\"\n");
	for (unsigned level = 0; level < FILTER_COUNT; level++)
		emit_filter(level);
	(void)printf("const struct sock_fprog filters[FILTER_COUNT] = {\n");
	for (unsigned level = 0; level < FILTER_COUNT; level++)
		(void)printf("\t{ sizeof(level%u) / sizeof(*level%u), level%u },\n", level, level,
			     level);
	(void)printf("};\n");
}

static void emit_numbers(const char *array, const char *const *names, size_t count)
{
	(void)printf("const int %s[] = {\n", array);
	for (size_t i = 0; i < count; i++)
		(void)printf("\t%d,\n", seccomp_syscall_resolve_name_arch(architecture, names[i]));
	(void)printf("};\n");
}

int main(int argc, char **argv)
{
	architecture = argc == 3 ? seccomp_arch_resolve_name(argv[1]) : 0;
	check(architecture ? 0 : -EINVAL, "this architecture");
	check(seccomp_api_set(6), "any kernel"); /* so the build machine's kernel has no say */
	with_ranges = strcmp(argv[2], "filters") == 0;
	if (with_ranges || strcmp(argv[2], "reference") == 0) {
		emit_filters();
	} else {
		(void)printf("const unsigned native_architecture = 0x%x;\n", architecture);
		emit_numbers("escape_syscall_numbers", escapes, COUNT_OF(escapes));
		emit_numbers("witnessed_syscall_numbers", witnessed, COUNT_OF(witnessed));
	}
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
