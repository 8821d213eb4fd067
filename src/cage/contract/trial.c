/*
 * Trying each claim in a jail, by other means than those that measured it: a module is imported, a
 * command is run, and a folder is written to. A script that fails prints why.
 */
#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>

#include "cage/contract/contract.h"
#include "cage/contract/wording.h"

#define DETAIL_MAX_BYTES 300

/* In each script, $1 is the claim's subject. A program for Python must hold no single quote. */
#define PYTHON(program) "exec python3 -c '" program "' \"$1\""

static const char try_os[] =
	"file=/etc/os-release; [ -r $file ] || file=/usr/lib/os-release; . $file\n"
	"echo \"it is $PRETTY_NAME\"; [ \"$PRETTY_NAME\" = \"$1\" ]\n";

static const char try_python[] = "said=$(python3 --version); echo \"it is $said\"\n"
				 "case \"$said \" in \"Python $1\"[!0-9]*) ;; *) exit 1 ;; esac\n";

static const char try_module[] = PYTHON("import sys; __import__(sys.argv[1])");

static const char try_no_other_module[] =
	PYTHON("import os, pkgutil, sys\n"
	       "standard = os.path.dirname(os.__file__)\n"
	       "folders = [p for p in sys.path[1:] if p != standard and \"-dynload\" not in p]\n"
	       "names = {module[1] for module in pkgutil.iter_modules(folders)}\n"
	       "names -= {\"sitecustomize\", *sys.argv[1].split()}\n"
	       "others = sorted(n for n in names if n.isidentifier() and n[0] != \"_\")\n"
	       "sys.exit(\"it also has \" + \" \".join(others) if others else 0)");

/* A command may well object to the option; 126 and 127 mean that it never ran. */
static const char try_command[] =
	"cd /tmp; limit=; command -v timeout >/dev/null && limit='timeout -k 1 5'\n"
	"$limit \"$1\" --version >/dev/null; case $? in 126 | 127) exit 1 ;; esac\n";

static const char try_path_files[] =
	"IFS=:; count=0\n"
	"for folder in $PATH; do\n"
	"  for file in \"$folder\"/* \"$folder\"/.[!.]*; do\n"
	"    for first in $PATH; do [ -e \"$first/${file##*/}\" ] && break; done\n"
	"    [ \"$first\" = \"$folder\" ] && [ -e \"$file\" ] && count=$((count + 1))\n"
	"  done\n"
	"done\n"
	"echo \"it has $count\"; [ $count = \"$1\" ]\n";

static const char try_language[] =
	"for name in $(tesseract --list-langs 2>&1); do [ \"$name\" = \"$1\" ] && exit; done\n"
	"echo it does not list it; exit 1\n";

static const char try_missing[] =
	"found=$(command -v \"$1\"); echo \"it is $found\"; [ ! -x \"$found\" ]\n";

/* Here $1 is the port of our own listener on the host's loopback. */
static const char try_no_network[] =
	"set -e\n"
	"while read -r device rest; do\n"
	"  case $device in Iface | lo) ;; *) echo \"$device has a route\"; exit 1 ;; esac\n"
	"done </proc/net/route\n"
	"[ ! -r /proc/net/ipv6_route ] || while read -r route; do\n"
	"  [ \"${route##* }\" = lo ] || { echo \"${route##* } has a route\"; exit 1; }\n"
	"done </proc/net/ipv6_route\n"
	"dial='import socket, sys; socket.create_connection((\"127.0.0.1\", sys.argv[1]), 5)'\n"
	"if bash -c \": </dev/tcp/127.0.0.1/$1\" || python3 -c \"$dial\" \"$1\"; then\n"
	"  echo it reached the host; exit 1\n"
	"fi\n";

static const char try_unittest[] =
	"cd " JAIL_TMP "; printf '%s\\n' 'import unittest' 'class T(unittest.TestCase):' \\\n"
	"  '  def test(self): open(\"tested\", \"w\").close()' >test_contract.py\n"
	"python3 -m unittest && [ -e tested ]\n";

static const char try_writing[] = "echo kept >\"$1/trial\"\n";
static const char try_reading[] = "read -r word <\"$1/trial\" && [ \"$word\" = kept ]\n";

/* The kernel rounds a size up to whole pages, which are 64 KiB at most. A guest lists no size. */
static const char try_scratch[] =
	"folder=${1%% *}; stated=${1##* }; : >\"$folder/trial\"\n"
	"while read -r source point type options rest; do\n"
	"  [ \"$point\" = \"$folder\" ] && size=${options##*size=}\n"
	"done </proc/self/mounts\n"
	"case $size in [0-9]*) ;; *) size=$(($(stat -fc '%b * %S' \"$folder\") / 1024))k ;; esac\n"
	"echo \"its size is ${size%%,*}\"; spare=$((${size%%k*} * 1024 - stated))\n"
	"[ $spare -ge 0 ] && [ $spare -lt 65536 ]\n";

/* It asks and does not write, since in a broken jail these folders would be the host's. */
static const char try_read_only[] =
	"set -e\n"
	"while read -r source point type options rest; do\n"
	"  [ \"$point $type\" != '/dev tmpfs' ] || continue # a guest's, which is root's\n"
	"  case \" $1 /dev/pts \" in *\" $point \"*) continue ;; esac\n"
	"  [ \"${options%%,*}\" = ro ] || { echo \"$point is mounted writable\"; exit 1; }\n"
	"done </proc/self/mounts\n"
	"for path in / /* /usr/* /home/* \"$HOME\"; do\n"
	"  case \" $1 \" in *\" $path \"*) continue ;; esac\n"
	"  [ -L \"$path\" ] || [ ! -w \"$path\" ] || { echo \"$path is writable\"; exit 1; }\n"
	"done\n";

/* It asks too. An image's user need not be root, so it goes by the mounts. */
static const char try_system[] =
	"while read -r source point type options rest; do\n"
	"  [ \"$point ${options%%,*}\" != '/ ro' ] || { echo / is read-only; exit 1; }\n"
	"done </proc/self/mounts\n"
	"[ ! -w \"$1\" ] || { echo \"$1 is writable\"; exit 1; }\n";

static const struct trial {
	const char *before, *after; /* the statement, around the subject */
	const char *script;
	const char *then; /* a second command, in the same jail */
} trials[] = {
	[CLAIM_NO_SHELL] = { "there is no /bin/sh", "", "echo a shell ran; exit 1" },
	[CLAIM_OS] = { "the OS is ", "", try_os },
	[CLAIM_PYTHON] = { "python3 is Python ", "", try_python },
	[CLAIM_MODULE] = { "Python can import ", "", try_module },
	[CLAIM_NO_OTHER_MODULE] = { "Python's only packages are [", "]", try_no_other_module },
	[CLAIM_COMMAND] = { "the command ", " runs", try_command },
	[CLAIM_PATH_FILES] = { "the system has ", " files on PATH", try_path_files },
	[CLAIM_LANGUAGE] = { "tesseract has the language ", "", try_language },
	[CLAIM_MISSING] = { "there is no command ", "", try_missing },
	[CLAIM_NO_NETWORK] = { "there is no network", "", try_no_network },
	[CLAIM_UNITTEST] = { "python3 -m unittest runs tests", "", try_unittest },
	[CLAIM_WORKSPACE] = { "", " is writable and lasts", try_writing, try_reading },
	[CLAIM_SCRATCH] = { "there is scratch space at ", " bytes", try_scratch },
	[CLAIM_READ_ONLY] = { "everything is read-only but [", "]", try_read_only },
	[CLAIM_SYSTEM] = { "root can change the system, but not ", "", try_system },
};

static bool open_listener(int *fd, char **port, struct error *err)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);

	*fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (*fd < 0 || bind(*fd, (struct sockaddr *)&address, size) < 0 || listen(*fd, 4) < 0 ||
	    getsockname(*fd, (struct sockaddr *)&address, &size) < 0)
		return error_set(err, ERR_IO, "cannot listen on loopback for a trial: %m");
	*port = string_format("%u", ntohs(address.sin_port));
	return true;
}

/* The last line that the script printed, since that is where Python names an exception. */
static json_t *describe_failure(struct jail_result *result)
{
	struct buffer *said = result->output.length ? &result->output : &result->errors;

	while (said->length && said->data[said->length - 1] == '\n')
		buffer_truncate(said, said->length - 1);
	if (result->ending != JAIL_EXITED)
		return json_string("it took too long");
	if (!said->length)
		return json_sprintf("exit status %d", result->exit_status);

	const char *newline = strrchr(said->data, '\n');
	const char *line = newline ? newline + 1 : said->data;

	return json_from_bytes(line, strnlen(line, DETAIL_MAX_BYTES));
}

static bool try_claim(struct jail *jail, const struct claim *claim, json_t *outcomes,
		      struct error *err)
{
	const struct trial *trial = &trials[claim->kind];
	OWNED(jail_result) struct jail_result result = { 0 };
	OWNED(str) char *port = NULL;
	OWNED(fd) int listener = -1;

	if ((claim->kind == CLAIM_NO_NETWORK && !open_listener(&listener, &port, err)) ||
	    !facts_run_script(jail, trial->script, port ? port : claim->subject, &result, err))
		return false;
	if (trial->then && result.exit_status == 0) {
		jail_result_free(&result);
		result = (struct jail_result){ 0 };
		if (!facts_run_script(jail, trial->then, claim->subject, &result, err))
			return false;
	}

	bool holds = result.ending == JAIL_EXITED &&
		     (claim->kind == CLAIM_NO_SHELL ? result.exit_status >= 126
						    : result.exit_status == 0);
	json_t *outcome = json_object();

	json_put(outcome, "statement",
		 json_sprintf("%s%s%s", trial->before, claim->subject, trial->after));
	json_set_bool(outcome, "holds", holds);
	if (!holds)
		json_put(outcome, "detail", describe_failure(&result));
	json_push(outcomes, outcome);
	return true;
}

bool contract_try(struct loop *loop, const struct jail_spec *spec, json_t **outcomes,
		  struct error *err)
{
	OWNED(wording) struct wording wording = { 0 };
	OWNED(json) json_t *list = json_array();
	OWNED(jail) struct jail *jail = NULL;

	if (!facts_open_jail(loop, spec, &jail, err) ||
	    !wording_get(loop, spec, FACTS_CACHED, &wording, err))
		return false;
	for (size_t i = 0; i < wording.claim_count; i++)
		if (!try_claim(jail, &wording.claims[i], list, err))
			return false;
	*outcomes = MOVE(list, NULL);
	return true;
}

bool contract_try_falsehoods(struct loop *loop, const struct jail_spec *spec, json_t **outcomes,
			     struct error *err)
{
	static const struct claim falsehoods[] = {
		{ CLAIM_OS, "no such system" },	    { CLAIM_COMMAND, "no-such-command" },
		{ CLAIM_MODULE, "no_such_module" }, { CLAIM_SCRATCH, JAIL_TMP " 1" },
		{ CLAIM_READ_ONLY, JAIL_TMP },
	};
	OWNED(json) json_t *list = json_array();
	OWNED(jail) struct jail *jail = NULL;

	if (!facts_open_jail(loop, spec, &jail, err))
		return false;
	for (size_t i = 0; i < COUNT_OF(falsehoods); i++)
		if (!try_claim(jail, &falsehoods[i], list, err))
			return false;
	*outcomes = MOVE(list, NULL);
	return true;
}
