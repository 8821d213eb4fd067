/* Settings are only read here, so no address in this file is ever contacted. */
#include "unit.h"

#include "base/json.h"
#include "model/provider/address.h"
#include "model/settings.h"

static void loopback_is_decided_on_the_parsed_address(void **state)
{
	static const struct {
		const char *url, *expected;
	} cases[] = {
		{ "http://127.0.0.1:8080/v1", "loopback" },
		{ "HTTPS://LocalHost", "loopback" },
		{ "http://127.8.9.10/", "loopback" },
		{ "http://[::1]:1/v1", "loopback" },
		{ "http://[::ffff:127.0.0.1]", "loopback" },
		{ "http://127.0.0.1.models.invalid/v1", "remote" },
		{ "http://localhost.models.invalid", "remote" },
		{ "http://models.invalid/127.0.0.1", "remote" },
		{ "http://0127.0.0.1", "remote" },
		{ "http://[2001:db8::1]", "remote" },
		{ "http://127.0.0.1@models.invalid", "refused" },
		{ "http://127.0.0.1:80@models.invalid", "refused" },
		{ "http://127.0.0.1\\@models.invalid", "refused" },
		{ "http://localhost#.models.invalid", "refused" },
		{ "http://localhost/v1?key=1", "refused" },
		{ "http://localhost/v1\r\nA: b", "refused" },
		{ "http://localhost:65536", "refused" },
		{ "http://localhost:", "refused" },
		{ "http://[::1", "refused" },
		{ "http://", "refused" },
		{ "file:///v1", "refused" },
		{ "localhost:8080", "refused" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct error err;
		bool loopback = false, ok = address_check(cases[i].url, &loopback, &err);

		if (!string_is(!ok	  ? "refused"
			       : loopback ? "loopback"
					  : "remote",
			       cases[i].expected))
			fail_msg("%s should be %s", cases[i].url, cases[i].expected);
	}
}

static void every_preset_is_paid_unless_it_is_local(void **state)
{
	(void)state;
	for (const struct model_preset *preset = model_presets; preset->name; preset++) {
		OWNED(json) json_t *config = json_pack("{s:s+}", "model", preset->name, "/a/b");
		struct model_settings settings;
		struct error err = { 0 };
		bool ok = model_settings_read(config, &settings, &err);

		assert_string_equal(err.code, preset->key_env ? "PAID_NOT_ALLOWED" : "");
		assert_true(!ok || (settings.loopback && string_is(settings.name, "a/b")));
		model_settings_free(&settings);
	}
}

static void a_remote_server_is_paid_unless_it_is_declared_free(void **state)
{
	OWNED(json)
	json_t *config =
		json_pack("{s:s, s:s}", "model", "vllm/m", "baseUrl", "http://models.invalid/v1");
	struct model_settings settings;
	struct error err;

	(void)state;
	assert_false(model_settings_read(config, &settings, &err));
	assert_int_equal(err.status, 77);
	json_set_bool(config, "paid", false);
	assert_true(model_settings_read(config, &settings, &err));
	assert_false(settings.loopback);
	model_settings_free(&settings);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(loopback_is_decided_on_the_parsed_address),
		cmocka_unit_test(every_preset_is_paid_unless_it_is_local),
		cmocka_unit_test(a_remote_server_is_paid_unless_it_is_declared_free),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
