/* A world from one line of YAML, with its judge. */
#pragma once

#include <string.h>

#include "unit.h"
#include "world/condition/checks.h"
#include "world/load/load.h"

struct fixture {
	struct world world;
	struct instance instance;
	struct judge *judge;
};

static inline void drop_fixture(struct fixture *fixture)
{
	judge_free(fixture->judge);
	instance_close(&fixture->instance);
	world_free(&fixture->world);
}

static inline void succeeds(bool ok, const struct error *err)
{
	if (!ok)
		fail_msg("%s: %s", err->code, err->message);
}

static inline void open_fixture(struct fixture *fixture, const char *keys)
{
	OWNED(str) char *text = string_format("{name: w, version: 1, task: t, %s}", keys);
	struct tree tree = { 0 };
	struct error err;

	tree_add_file(&tree, "world.yaml", 0644, text, strlen(text));
	succeeds(world_load_tree(&fixture->world, &tree, "w", &err) &&
			 instance_open(&fixture->instance, &fixture->world, "seed",
				       &(struct selection){ 0 }, &err),
		 &err);
	fixture->judge = judge_new(&fixture->instance);
}

static inline json_t *yaml(const char *text)
{
	OWNED(document) struct document document = { 0 };
	struct error err;

	succeeds(document_parse(&document, "case", text, strlen(text), &err), &err);
	return json_incref(document.root);
}
