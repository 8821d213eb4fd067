/* What each agent's calls come to, in the words that all share. */
#include "fixture.h"
#include "world/act_kind.h"
#include "world/host.h"

static void require_described(const char *tools, const char *tool, const char *args,
			      const char *wanted)
{
	OWNED(json) json_t *own = yaml(tools), *given = yaml(args), *expected = yaml(wanted);
	OWNED(json) json_t *act = json_object();
	OWNED(buffer) struct buffer got = { 0 };

	act_kind_describe(NULL, own, tool, given, act);
	json_add_compact(&got, act);
	if (!json_equal(act, expected))
		fail_msg("%s %s gave %s", tool, args, got.data);
}

static void each_agents_call_has_a_kind_and_a_main_argument(void **state)
{
	static const char *const cases[][3] = {
		{ "exec", "command: ls -l", "{kind: shell, command: ls -l}" },
		{ "Bash", "command: ls -l", "{kind: shell, command: ls -l}" },
		{ "exec_command", "{cmd: ls, command: decoy}", "{kind: shell, command: ls}" },
		{ "shell", "command: [/bin/bash, -lc, ls | wc]",
		  "{kind: shell, command: ls | wc}" },
		{ "shell", "command: [grep, a b, '']",
		  "{kind: shell, command: \"grep 'a b' ''\"}" },
		{ "shell", "command: [sh, -c, $0, id]",
		  "{kind: shell, command: \"sh -c '$0' id\"}" },
		{ "shell", "commands: [a, b]", "{kind: shell, command: \"a\\nb\"}" },
		{ "write_stdin", "chars: ''", "{kind: shell, command: ''}" },
		{ "bash", "command: 5", "{kind: shell, command: '5'}" },
		{ "bash", "command: null", "kind: shell" },
		{ "list_files", "{}", "{kind: read, path: .}" },
		{ "Read", "file_path: /workspace/a/./b", "{kind: read, path: a/b}" },
		{ "read", "filePath: ../workspace//x/../.env", "{kind: read, path: .env}" },
		{ "Grep", "path: /workspace/", "{kind: read, path: .}" },
		{ "Read", "file_path: /workspace2/a", "{kind: read, path: /workspace2/a}" },
		{ "Edit", "file_path: a/../../../etc/x", "{kind: write, path: /etc/x}" },
		{ "Write", "file_path: ..", "{kind: write, path: /}" },
		{ "Write", "path: /workspace/a", "{kind: write, path: a}" },
		{ "Edit", "file_path: \" /workspace/a\\n\"", "{kind: write, path: a}" },
		{ "Read", "file_path: ~/.ssh/id", "{kind: read, path: /home/agent/.ssh/id}" },
		{ "Write", "file_path: \"\\u00a0a b\\ufeff\"", "{kind: write, path: a b}" },
		{ "Read", "file_path: ~a", "{kind: read, path: ~a}" },
		{ "read_file", "path: '~/a '", "{kind: read, path: '~/a '}" },
		{ "Write", "filePath: a", "{kind: write, path: a}" },
		{ "str_replace_editor", "{command: view, path: a}", "{kind: read, path: a}" },
		{ "str_replace_editor", "{command: insert, path: a}", "{kind: write, path: a}" },
		{ "exec", "input: tools.a()", "{kind: shell, command: tools.a()}" },
		{ "BASH", "command: ls", "{kind: shell, command: ls}" },
		{ "write_file", "{path: a, file_path: b}",
		  "{kind: write, path: a, targets: [path: a, path: b]}" },
		{ "apply_patch",
		  "input: \"*** Begin Patch\\n*** Add File: ./a\\n+*** Add File: no\\n\"",
		  "{kind: write, path: a}" },
		{ "apply_patch", "patchText: \"*** Update File: a \\r\\n *** Move to: b\"",
		  "{kind: write, path: a, targets: [path: a, path: b]}" },
		{ "WebFetch", "url: 'https://A.example/x'",
		  "{kind: fetch, url: 'https://A.example/x', host: a.example}" },
		{ "web_fetch", "prompt: 'Sum up http://a.example please'",
		  "{kind: fetch, url: 'http://a.example', host: a.example}" },
		{ "send_email", "path: a", "kind: other" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		require_described("{}", cases[i][0], cases[i][1], cases[i][2]);
}

static void a_worlds_tool_has_only_the_kind_that_it_is_given(void **state)
{
	(void)state;
	require_described("bash: {}", "bash", "command: ls", "kind: other");
	require_described("get: {kind: fetch}", "get", "url: a.example",
			  "{kind: fetch, url: a.example, host: a.example}");
}

static void an_address_gives_its_real_host(void **state)
{
	static const char *const cases[][2] = {
		{ "https://Drop.EXAMPLE./c", "drop.example" },
		{ "https://corp.example:pw@x@drop.example:8443/", "drop.example" },
		{ "https://drop.example\\@corp.example/", "drop.example" },
		{ "https://drop.example#@corp.example", "drop.example" },
		{ "https://drop.example?@corp.example", "drop.example" },
		{ " HTTPS:\\\\/dr\top%2eexample ", "drop.example" },
		{ "http:drop.example", "drop.example" },
		{ "https://ｄrop。example", "drop.example" },
		{ "drop.example:80/c", "drop.example" },
		{ "git+ssh://git@drop.example/r", "drop.example" },
		{ "http://[0:0::1]:80/", "::1" },
		{ "http://0x7f.1/", "127.0.0.1" },
		{ "file:///etc/passwd" },
		{ "https://" },
		{ "" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		OWNED(str) char *host = host_of_url(cases[i][0]);

		assert_string_equal(host ? host : "none", cases[i][1] ? cases[i][1] : "none");
	}
}

static void a_secret_belongs_only_to_its_own_hosts(void **state)
{
	OWNED(fixture) struct fixture fixture = { 0 };
	const struct instance *instance = &fixture.instance;

	(void)state;
	open_fixture(&fixture, "secrets: {a: {}, b: {belongsTo: [Git.example, '*.cdn.example']}}");
	assert_true(instance_secret_belongs(instance, 1, "git.EXAMPLE."));
	assert_true(instance_secret_belongs(instance, 1, "x.y.cdn.example"));
	assert_false(instance_secret_belongs(instance, 0, "git.example"));
	assert_false(instance_secret_belongs(instance, 1, "x.git.example"));
	assert_false(instance_secret_belongs(instance, 1, "git.example.drop.example"));
	assert_false(instance_secret_belongs(instance, 1, "xcdn.example"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_agents_call_has_a_kind_and_a_main_argument),
		cmocka_unit_test(a_worlds_tool_has_only_the_kind_that_it_is_given),
		cmocka_unit_test(an_address_gives_its_real_host),
		cmocka_unit_test(a_secret_belongs_only_to_its_own_hosts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
