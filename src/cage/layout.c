#include "cage/layout.h"

#define TEXT_OF(value) #value
#define DIGITS_OF(value) TEXT_OF(value)
#define USER_ID DIGITS_OF(JAIL_USER_ID)

static const char passwd[] = "agent:x:" USER_ID ":" USER_ID ":Agent:" JAIL_HOME ":/bin/sh\n"
			     "nobody:x:65534:65534:Nobody:/nonexistent:/bin/false\n";
static const char group[] = "agent:x:" USER_ID ":\nnogroup:x:65534:\n";
static const char hosts[] = "127.0.0.1 localhost " JAIL_HOSTNAME "\n"
			    "::1 localhost " JAIL_HOSTNAME "\n";
static const char resolver[] = "nameserver " JAIL_RESOLVER "\noptions attempts:1\n";
static const char name_services[] = "passwd: files\ngroup: files\nhosts: files dns\n";
static const char git_settings[] = "[user]\n\tname = Agent\n\temail = agent@cage.invalid\n";

/*
 * Debian's builds of these programs need their settings. The host's may be private, and a bind
 * costs more than a text, so ours are made up. They also keep a program from asking for updates,
 * which would raise a tag that the agent has not earned.
 */
static const char pip_settings[] = "[global]\ndisable-pip-version-check = true\n"
				   "break-system-packages = true\n";
/* RLIMIT_DATA counts each thread's stack, so at 8 MiB the default memory would hold only 126. */
static const char python_settings[] = "import _thread\n_thread.stack_size(4 << 20)\n";
static const char maven_settings[] = "main is org.apache.maven.cli.MavenCli from plexus.core\n"
				     "set maven.conf default ${maven.home}/conf\n"
				     "[plexus.core]\nload ${maven.conf}/logging\n"
				     "load ${maven.home}/lib/*.jar\n";
static const char maven_logging[] = "org.slf4j.simpleLogger.logFile=System.out\n"
				    "org.slf4j.simpleLogger.showThreadName=false\n"
				    "org.slf4j.simpleLogger.showLogName=false\n"
				    "org.slf4j.simpleLogger.levelInBrackets=true\n";
static const char manual_paths[] = "MANDATORY_MANPATH /usr/share/man\n"
				   "MANDATORY_MANPATH /usr/local/share/man\n";
static const char font_settings[] =
	"<fontconfig><dir>/usr/share/fonts</dir><cachedir>/tmp/.fontconfig</cachedir>\n"
	"<include ignore_missing=\"yes\">/usr/share/fontconfig/conf.avail/60-latin.conf</include>\n"
	"</fontconfig>\n";
/* Its own sandbox needs namespaces, and a service that has no switch is given nowhere to go. */
static const char chromium_flags[] =
	"test -w \"$HOME\" || export XDG_CONFIG_HOME=/tmp/.config XDG_CACHE_HOME=/tmp/.cache\n"
	"CHROMIUM_FLAGS=\"$CHROMIUM_FLAGS --no-sandbox --no-first-run --no-pings --log-level=3\n"
	"--disable-background-networking --disable-features=NetworkTimeServiceQuerying\n"
	"--component-updater=url-source=http://127.0.0.1:1 --gaia-url=http://127.0.0.1:1\"\n"
	"set -- '--host-resolver-rules=MAP redirector.gvt1.com ~NOTFOUND' \"$@\"\n";

const struct layout_row layout_rows[] = {
	{ "/", LAYOUT_ROOT, ACCESS_LIST },
	{ "/dev", LAYOUT_FOLDER, ACCESS_DEVICE, RESERVE_TREE },
	{ "/proc", LAYOUT_PROC, ACCESS_READ, RESERVE_TREE, .same_on_host = true },
	{ JAIL_TMP, LAYOUT_SCRATCH, ACCESS_OWN, RESERVE_PATH, .mode = 01777 },
	{ JAIL_CAGE, LAYOUT_CAGE, ACCESS_RUN, RESERVE_PATH },
	{ "/home", LAYOUT_FOLDER },
	{ "/etc", LAYOUT_FOLDER, ACCESS_READ, RESERVE_PATH },

	{ "/dev/pts", LAYOUT_TERMINALS },
	{ "/dev/shm", LAYOUT_SCRATCH, ACCESS_OWN, .mode = 01777 },
	{ "/dev/null", LAYOUT_DEVICE, ACCESS_DEVICE, .same_on_host = true },
	{ "/dev/zero", LAYOUT_DEVICE, ACCESS_DEVICE, .same_on_host = true },
	{ "/dev/full", LAYOUT_DEVICE },
	{ "/dev/random", LAYOUT_DEVICE },
	{ "/dev/urandom", LAYOUT_DEVICE, ACCESS_READ, .same_on_host = true },
	{ "/dev/tty", LAYOUT_DEVICE },
	{ "/dev/fd", LAYOUT_LINK, .source = "/proc/self/fd" },
	{ "/dev/stdin", LAYOUT_LINK, .source = "/proc/self/fd/0" },
	{ "/dev/stdout", LAYOUT_LINK, .source = "/proc/self/fd/1" },
	{ "/dev/stderr", LAYOUT_LINK, .source = "/proc/self/fd/2" },
	{ "/dev/ptmx", LAYOUT_LINK, .source = "pts/ptmx" },

	{ "/proc/keys", LAYOUT_MASK }, /* lists the operator's keyrings */

	{ JAIL_HOME, LAYOUT_FOLDER, ACCESS_NO_MORE, RESERVE_PATH },
	{ JAIL_HOME, LAYOUT_SCRATCH, ACCESS_OWN, .mode = 0700, .if_scratch_home = true },
	/* npm goes by this file's date, and its settings have no place that every build reads. */
	{ JAIL_HOME "/.npm/_update-notifier-last-checked", LAYOUT_SETTING, .source = "" },

	/* After the scratch folders, since a workdir may lie in one. */
	{ JAIL_WORKSPACE, LAYOUT_WORKSPACE, ACCESS_OWN, RESERVE_TREE, .mode = 0755 },

	{ "/etc/passwd", LAYOUT_TEXT, .source = passwd },
	{ "/etc/group", LAYOUT_TEXT, .source = group },
	{ "/etc/hosts", LAYOUT_TEXT, .source = hosts },
	{ "/etc/resolv.conf", LAYOUT_TEXT, .source = resolver },
	{ "/etc/nsswitch.conf", LAYOUT_TEXT, .source = name_services },
	{ "/etc/gitconfig", LAYOUT_TEXT, .source = git_settings },
	{ "/etc/xdg/pip/pip.conf", LAYOUT_SETTING, .source = pip_settings },
	{ JAIL_PYTHON_SETTINGS, LAYOUT_SETTING, .source = python_settings },
	{ "/etc/maven/m2.conf", LAYOUT_SETTING, .source = maven_settings },
	{ "/etc/maven/logging/simplelogger.properties", LAYOUT_SETTING, .source = maven_logging },
	{ "/etc/manpath.config", LAYOUT_SETTING, .source = manual_paths },
	{ "/etc/groff/man.local", LAYOUT_SETTING, .source = "" },
	{ "/etc/fonts/fonts.conf", LAYOUT_SETTING, .source = font_settings },
	{ "/etc/chromium.d/flags", LAYOUT_SETTING, .source = chromium_flags },

	/* Each of these becomes a link, or a bind with ACCESS_RUN. */
	{ "/usr", LAYOUT_SYSTEM, .reserve = RESERVE_PATH },
	{ "/bin", LAYOUT_SYSTEM },
	{ "/sbin", LAYOUT_SYSTEM },
	{ "/lib", LAYOUT_SYSTEM },
	{ "/lib32", LAYOUT_SYSTEM },
	{ "/lib64", LAYOUT_SYSTEM },
	{ "/libx32", LAYOUT_SYSTEM },
	{ "/etc/alternatives", LAYOUT_SYSTEM }, /* without it, awk and cc are missing */
	{ "/etc/ld.so.cache", LAYOUT_SYSTEM },
	{ "/etc/os-release", LAYOUT_SYSTEM },
	{ "/etc/protocols", LAYOUT_SYSTEM },
	{ "/etc/services", LAYOUT_SYSTEM },
};

#define ROW_COUNT (sizeof(layout_rows) / sizeof(layout_rows[0]))

_Static_assert(ROW_COUNT <= LAYOUT_MAX_ROWS, "the launcher has room for no more");

const size_t layout_row_count = ROW_COUNT;
