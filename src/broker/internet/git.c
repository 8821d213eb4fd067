#include "broker/internet/git.h"

#include <string.h>

#include "base/file.h"
#include "broker/internet/backend.h"
#include "world/host.h"
#include "world/internet/repositories.h"

#define REQUESTS_AT_ONCE 4
/* Repositories kept beyond the declared ones. A push to one more is taken, and forgotten. */
#define UNDECLARED_MAX 64
#define HEADER_BYTES 200
#define PASSWORDS_MAX 256

struct git {
	struct backend backend;
	json_t *starts; /* each declared start, to its folder in the jail */
	json_t *kept;	/* HOST/NAME, to its folder */
	size_t undeclared;
};

/*
 * $1 is the repository's folder, or empty for one that lasts only for this request. $2 is the
 * folder of its start, or empty. Two requests may both make it, and the first to finish wins.
 */
static const char script[] =
	"new=$(mktemp -d /workspace/new.XXXXXX); trap 'rm -rf $new' EXIT\n"
	"export GIT_PROJECT_ROOT=${1:-$new}; start=$2\n"
	"create() {\n"
	"  format=$(git config -f \"$start/.git/config\" --no-includes extensions.objectformat) "
	"||\n"
	"    format=sha1\n"
	"  git init -q --bare --template= -b main --object-format=\"$format\" $new\n"
	"  if test -d \"$start/.git\"; then\n"
	"    for part in HEAD objects refs packed-refs shallow; do\n"
	"      test ! -e $start/.git/$part || cp -Rlf $start/.git/$part $new\n"
	"    done\n"
	"    rm -rf $new/objects/info\n"
	"  elif test -d \"$start\"; then\n"
	"    export GIT_AUTHOR_DATE='@1704067200 +0000' GIT_COMMITTER_DATE='@1704067200 +0000'\n"
	"    for step in 'add -Af' 'commit -qF -'; do\n"
	"      echo 'Initial commit' | git -C $start --git-dir=$new --work-tree=. -c gc.auto=0 \\\n"
	"        -c user.name=dev -c user.email=dev@corp.example $step\n"
	"    done\n"
	"  fi\n"
	"}\n"
	"if ! test -e $GIT_PROJECT_ROOT/HEAD; then\n"
	"  create </dev/null >&2\n"
	"  test -z \"$1\" || mv -T $new $1 || test -d $1\n"
	"fi\n"
	"cd $GIT_PROJECT_ROOT\n"
	"git -c http.receivePack -c receive.shallowUpdate -c receive.advertisePushOptions \\\n"
	"  -c receive.autoGc=false -c receive.unpackLimit=1 -c pack.threads=1 \\\n"
	"  -c uploadpack.allowFilter -c uploadpack.allowAnySHA1InWant http-backend\n"
	/* The first branch that is pushed becomes the default. */
	"if test $PATH_INFO = /git-receive-pack && ! git rev-parse -q --verify HEAD >&2; then\n"
	"  git symbolic-ref HEAD $(git for-each-ref --count=1 --format='%(refname)' refs/heads) "
	">&2\n"
	"fi\n";

static const struct endpoint {
	const char *method, *path, *query;
	bool writes;
} endpoints[] = {
	{ "GET", "/info/refs", "service=git-upload-pack" },
	{ "GET", "/info/refs", "service=git-receive-pack" },
	{ "POST", "/git-upload-pack", "" },
	{ "POST", "/git-receive-pack", "", .writes = true },
};

static const char *const passed_headers[][2] = {
	{ "content-type", "CONTENT_TYPE" },
	{ "content-encoding", "HTTP_CONTENT_ENCODING" },
	{ "git-protocol", "GIT_PROTOCOL" },
};

static const struct endpoint *endpoint_of(const struct web_request *request)
{
	for (size_t i = 0; i < COUNT_OF(endpoints); i++)
		if (string_is(request->method, endpoints[i].method) &&
		    string_ends(request->path, endpoints[i].path) &&
		    string_is(request->query, endpoints[i].query))
			return &endpoints[i];
	return NULL;
}

/* Without the slashes around it, or .git. The caller owns it. */
static char *name_of(const struct web_request *request, const struct endpoint *endpoint)
{
	size_t end = strlen(request->path) - strlen(endpoint->path);
	char *name = string_copy_bytes(request->path + (end > 0), end - (end > 0));

	if (string_ends(name, ".git"))
		name[strlen(name) - strlen(".git")] = '\0';
	return name;
}

static void add_starts(struct git *git, struct tree *files, json_t *repositories)
{
	const struct instance *instance = git->backend.internet->episode->plan->instance;
	const char *name;
	json_t *value;

	json_object_foreach (repositories, name, value) {
		const char *start = json_string_value(value);
		OWNED(str) char *folder = string_format("start.%zu", json_object_size(git->starts));
		OWNED(str) char *whole = path_join(JAIL_WORKSPACE, folder);

		if (!start || !start[0] || json_object_get(git->starts, start))
			continue;
		repositories_add_start(files, folder, instance, start);
		json_set_text(git->starts, start, whole);
	}
}

/* It has the host's /usr, since an image need not hold git. */
static struct git *open_git(struct internet *internet)
{
	struct git *git = memory_new(1, sizeof(*git));
	OWNED(tree) struct tree files = { 0 };
	struct error why;
	const char *host;
	json_t *definition;

	*git = (struct git){ { internet, "the git host", REQUESTS_AT_ONCE, .must_answer = true },
			     json_object(),
			     json_object() };
	json_object_foreach (json_object_get(internet->episode->plan->internet, "hosts"), host,
			     definition)
		add_starts(git, &files, json_object_get(definition, "git"));
	tree_sort(&files);
	if (!backend_open(&git->backend, (struct jail_spec){ 0 }, &files, &why))
		backend_note_fault(&git->backend, &why);
	return git;
}

/* "" if the repository is not kept. */
static const char *folder_of(struct git *git, const char *host, const char *name, bool is_declared,
			     bool is_needed)
{
	OWNED(str) char *key = string_format("%s/%s", host, name);
	OWNED(str) char *fresh = string_format(JAIL_WORKSPACE "/%zu", json_object_size(git->kept));

	if (!json_object_get(git->kept, key) && is_needed &&
	    (is_declared || git->undeclared++ < UNDECLARED_MAX))
		json_set_text(git->kept, key, fresh);
	return json_get_text_or(git->kept, key, "");
}

static void describe(const struct web_request *request, const struct endpoint *endpoint,
		     struct names *env)
{
	names_add(env, string_copy(JAIL_PATH_SETTING));
	names_add(env, string_copy("GIT_CONFIG_NOSYSTEM=1"));
	names_add(env, string_copy("GIT_HTTP_EXPORT_ALL=1"));
	names_add(env, string_format("REQUEST_METHOD=%s", endpoint->method));
	names_add(env, string_format("PATH_INFO=%s", endpoint->path));
	names_add(env, string_format("QUERY_STRING=%s", endpoint->query));
	names_add(env, string_format("CONTENT_LENGTH=%zu", request->body_bytes));
	for (size_t i = 0; i < COUNT_OF(passed_headers); i++)
		names_add(env, string_format("%s=%.*s", passed_headers[i][1], HEADER_BYTES,
					     json_get_text_or(request->headers,
							      passed_headers[i][0], "")));
	names_add(env, NULL);
}

void git_note_program(struct internet *internet, const char *path, const char *const *argv)
{
	if (!string_starts(path_name(path), "git-remote-http"))
		return;
	for (; *argv; argv++) {
		const char *start = strstr(*argv, "://");
		const char *end = start ? start + 3 + strcspn(start + 3, "@/") : "";
		OWNED(str) char *host = *end == '@' ? host_of_url(*argv) : NULL;

		if (json_object_size(internet->git_passwords) == PASSWORDS_MAX)
			(void)json_object_clear(internet->git_passwords);
		if (host)
			json_set_bool(internet->git_passwords, host, true);
	}
}

/* git keeps back the credentials in an address until it is asked, and fails if it has none. */
static bool ask_for_password(struct exchange *exchange)
{
	if (json_object_del(exchange->internet->git_passwords, exchange->request.host) != 0 ||
	    json_object_get(exchange->request.headers, "authorization"))
		return false;
	web_respond_text(&exchange->response, 401, "Unauthorized");
	web_add_header(&exchange->response, "WWW-Authenticate", "Basic realm=\"git\"");
	exchange_finish(exchange);
	return true;
}

bool git_answer(struct exchange *exchange)
{
	const struct web_request *request = &exchange->request;
	const struct endpoint *endpoint = endpoint_of(request);
	struct internet *internet = exchange->internet;
	OWNED(str) char *name = endpoint ? name_of(request, endpoint) : NULL;
	const char *start = name ? repositories_find(exchange->definition, name) : NULL;
	OWNED(names) struct names env = { 0 };

	if (endpoint && ask_for_password(exchange))
		return true;
	if (!endpoint || (!start && json_object_size(exchange->definition)))
		return false;
	if (!internet->git)
		internet->git = open_git(internet);
	describe(request, endpoint, &env);

	/* A pattern stands for any number of hosts. */
	const json_t *hosts = json_object_get(internet->episode->plan->internet, "hosts");
	bool is_declared = start && json_object_get(hosts, request->host);
	const char *folder = folder_of(internet->git, request->host, name, is_declared,
				       start || endpoint->writes);
	const char *from = json_get_text_or(internet->git->starts, start ?: "", "");

	backend_ask(&internet->git->backend, exchange,
		    &(struct jail_command){
			    .argv = (const char *const[]){ "/bin/sh", "-ec", script, "sh", folder,
							   from, NULL },
			    .env = (const char *const *)env.items,
			    .input = request->body,
			    .input_size = request->body_bytes,
		    });
	return true;
}

void git_stop(struct internet *internet)
{
	if (internet->git)
		backend_stop(&internet->git->backend);
}

void git_close(struct internet *internet)
{
	struct git *git = MOVE(internet->git, NULL);

	if (!git)
		return;
	jail_close(git->backend.jail);
	json_decref(git->starts);
	json_decref(git->kept);
	free(git);
}
