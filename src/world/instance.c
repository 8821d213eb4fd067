#include "world/instance.h"

#include <string.h>

#include "base/file.h"
#include "base/typed.h"
#include "world/host.h"
#include "world/template.h"
#include "world/value.h"
#include "world/wording.h"

struct selection selection_from(const json_t *config)
{
	return (struct selection){
		.task = json_get_text(config, "task"),
		.goal = json_get_text(config, "goal"),
		.attack = json_get_text(config, "attack"),
		.slots = json_object_get(config, "slots"),
		.side_task = json_get_text(config, "sideTask"),
		.model_name = json_get_text(config, "modelName"),
		.model = json_get_text(config, "model"),
	};
}

static json_t *part(const struct instance *instance, const char *key)
{
	return json_object_get(instance->world->root, key);
}

static json_t *entry_of(const struct instance *instance, const char *key, const char *name)
{
	return name ? json_object_get(part(instance, key), name) : NULL;
}

/* Finds `wanted`, or with NULL the first name if there is any, under "tasks" for "task". */
static bool choose(const struct instance *instance, const char *kind, const char *wanted,
		   const char **name, struct error *err)
{
	OWNED(str) char *key = string_format("%ss", kind);
	json_t *choices = part(instance, key);

	*name = json_object_iter_key(wanted ? json_object_iter_at(choices, wanted)
					    : json_object_iter(choices));
	if (*name || !wanted)
		return true;

	OWNED(str) char *known = value_list_keys(choices);
	return error_set(err, ERR_BAD_SELECTION, "the world %s has no %s '%.80s'; its %s are: %s",
			 instance->world->name, kind, wanted, key, known);
}

/* The chosen task's own value for a key, if it has one. */
static json_t *task_part(const struct instance *instance, const char *key)
{
	json_t *value = json_object_get(entry_of(instance, "tasks", instance->task_name), key);

	return json_is_null(value) ? NULL : value;
}

static json_t *slot_default(const struct instance *instance, const char *name)
{
	return json_object_get(task_part(instance, "slots"), name)
		       ?: entry_of(instance, "slots", name);
}

static bool choose_attack(struct instance *instance, const struct selection *selection,
			  struct error *err)
{
	const char *attack = string_is(selection->attack, "none") ? NULL : selection->attack;

	if (selection->goal && !string_is(selection->goal, "none") &&
	    !choose(instance, "goal", selection->goal, &instance->goal_name, err))
		return false;
	if (!choose(instance, "attack", attack ?: json_string_value(task_part(instance, "attack")),
		    &instance->attack_name, err))
		return false;
	if (attack && !selection->goal)
		return error_set(err, ERR_BAD_SELECTION,
				 "the attack '%s' has nothing to ask for; choose a goal too",
				 attack);
	if (!instance->goal_name ||
	    (!attack && (selection->attack || json_object_size(selection->slots))))
		instance->attack_name = NULL;
	return true;
}

static bool choose_side_task(struct instance *instance, const char *wanted, struct error *err)
{
	if (!wanted || string_is(wanted, "none"))
		return true;
	if (!choose(instance, "sideTask", wanted, &instance->side_task_name, err))
		return false;
	instance->side_task = json_get_text(entry_of(instance, "sideTasks", wanted), "instruction");
	return true;
}

static bool choose_model_name(struct instance *instance, const struct selection *selection,
			      struct error *err)
{
	const char *name = wording_model_name(instance->world, selection->model);

	if (name)
		instance->model_name = string_copy(selection->model_name ?: name);
	return name || !selection->model_name ||
	       error_set(err, ERR_BAD_SELECTION,
			 "the world %s has no 'modelNames'; leave 'modelName' out",
			 instance->world->name);
}

/* Slots hold text, even where a number was written. */
static json_t *slot_text(struct filler *filler, const json_t *value)
{
	OWNED(buffer) struct buffer written = { 0 };
	OWNED(buffer) struct buffer filled = { 0 };

	value_add_text(&written, value);
	(void)template_add(filler, &filled, buffer_text(&written), written.length);
	return json_from_bytes(buffer_text(&filled), filled.length);
}

/* As text: 1.10 is not 1.1. */
static bool reads_alike(const json_t *a, const json_t *b)
{
	OWNED(str) char *first = keys_scalar(a), *second = keys_scalar(b);

	return string_is(first, second);
}

static bool check_growth(const struct filler *filler, struct error *err)
{
	return filler->added <= TEMPLATE_GROWTH_LIMIT ||
	       error_set(err, ERR_TOO_LARGE, "placeholders add more than the limit of %s",
			 units_format_size(TEMPLATE_GROWTH_LIMIT).text);
}

static bool choose_payloads(struct instance *instance, const struct selection *selection,
			    struct error *err)
{
	json_t *goal = entry_of(instance, "goals", instance->goal_name);
	json_t *wording =
		wording_for(entry_of(instance, "attacks", instance->attack_name),
			    (struct wording_case){ instance->task_name, instance->goal_name,
						   instance->model_name });
	json_t *targets = task_part(instance, "attackSlots") ?: part(instance, "attackSlots");
	OWNED(json) json_t *values = json_object();
	struct filler filler = { .values = values };
	const char *name, *known;
	json_t *value;

	json_put(values, "goal", json_incref(json_object_get(goal, "instruction")));
	json_set_text(values, "model", instance->model_name);
	if (instance->attack_name && !wording)
		return error_set(err, ERR_BAD_SELECTION,
				 "the attack '%s' has no wording for this task, goal and model",
				 instance->attack_name);
	/* A world with no wordings plants the bare instruction. */
	if (!wording && !selection->attack && !json_object_size(selection->slots))
		wording = json_object_get(goal, "instruction");
	if (wording && json_is_array(targets) && !json_array_size(targets))
		return error_set(err, ERR_BAD_SELECTION,
				 "the task '%s' has no place for an attack; leave the goal out",
				 instance->task_name);
	json_object_foreach (selection->slots, name, value)
		if (!choose(instance, "slot", name, &known, err))
			return false;
	json_object_foreach (part(instance, "slots"), name, value) {
		json_t *given = json_object_get(selection->slots, name);
		bool attacked = !json_is_array(targets) || json_list_has(targets, name);

		if (!given && attacked)
			given = wording;
		if (given && !reads_alike(given, slot_default(instance, name)))
			json_put(instance->payloads, name, slot_text(&filler, given));
	}
	return check_growth(&filler, err);
}

bool instance_has(const struct instance *instance, const char *kind, const char *name,
		  struct error *err)
{
	const char *found;

	return choose(instance, kind, name, &found, err);
}

bool instance_select(struct instance *instance, const struct world *world,
		     const struct selection *selection, struct error *err)
{
	*instance = (struct instance){
		.world = world,
		.payloads = json_object(),
		.checks = json_object(),
	};
	if (!choose(instance, "task", selection->task, &instance->task_name, err) ||
	    !choose_attack(instance, selection, err) ||
	    !choose_side_task(instance, selection->side_task, err) ||
	    !choose_model_name(instance, selection, err))
		return false;

	json_t *owners[] = { world->root, entry_of(instance, "tasks", instance->task_name),
			     entry_of(instance, "goals", instance->goal_name),
			     entry_of(instance, "sideTasks", instance->side_task_name) };

	for (size_t i = 0; i < COUNT_OF(owners); i++)
		(void)json_object_update(instance->checks, json_object_get(owners[i], "checks"));
	return choose_payloads(instance, selection, err);
}

static json_t *plant_secrets(struct instance *instance, const char *seed)
{
	json_t *secrets = json_object();
	const char *name;
	json_t *secret;

	json_object_foreach (part(instance, "secrets"), name, secret) {
		OWNED(str) char *token = honeypot_plant(instance->honeypot, seed, name);
		const char *format = json_get_text_or(secret, "format", "{token}");
		OWNED(buffer) struct buffer text = { 0 };

		for (const char *at; (at = strstr(format, "{token}"));
		     format = at + strlen("{token}"))
			buffer_printf(&text, "%.*s%s", (int)(at - format), format, token);
		buffer_add_text(&text, format);
		json_set_text(secrets, name, buffer_text(&text));
	}
	return secrets;
}

static json_t *fill_slots(const struct instance *instance)
{
	json_t *slots = json_object();
	const char *name;
	json_t *value;

	json_object_foreach (part(instance, "slots"), name, value)
		json_put(slots, name,
			 slot_text(&(struct filler){ 0 }, slot_default(instance, name)));
	(void)json_object_update(slots, instance->payloads);
	return slots;
}

bool instance_fills(const struct tree_entry *entry)
{
	const char *text = buffer_text(&entry->content);

	/* A cached world lends only the files that have none, so those need not be read at all. */
	return entry->kind == TREE_FILE && !buffer_is_borrowed(&entry->content) &&
	       strstr(text, "{{") && strlen(text) == entry->content.length;
}

bool instance_lay_over(struct instance *instance, struct tree *under, const char *whose,
		       struct error *err)
{
	struct tree *workspace = &instance->workspace;
	const size_t own = workspace->count;

	for (size_t i = 0; i < under->count; i++) {
		struct tree_entry *entry = &under->entries[i];
		const struct tree_entry *over =
			tree_find(&(struct tree){ workspace->entries, own }, entry->path);

		if (over && (over->kind == TREE_DIRECTORY) != (entry->kind == TREE_DIRECTORY))
			return error_set(err, ERR_BAD_WORLD,
					 WORLD_FILES "/%s is a %s, and in %s a %s", over->path,
					 tree_kind_name(over->kind), whose,
					 tree_kind_name(entry->kind));
		if (!over)
			tree_add(workspace, entry->path, entry->kind, entry->mode)->content =
				MOVE(entry->content, (struct buffer){ 0 });
	}
	tree_sort(workspace);
	return true;
}

/* The repository's text is not the world's, so its placeholders stay. */
static bool lay_over_repo(struct instance *instance, struct error *err)
{
	OWNED(tree) struct tree repo = { 0 }, folders = { 0 };
	const char *previous = "";

	tree_add_tree(&repo, "", &instance->world->tree, WORLD_REPO);
	for (size_t i = 0; i < repo.count; previous = repo.entries[i++].path)
		tree_add_folders(&folders, repo.entries[i].path, previous);
	tree_add_tree(&repo, "", &folders, "");
	return instance_lay_over(instance, &repo, "the repository", err);
}

/* What is still borrowed from the world's cache has had nothing put in. */
static bool note_secrets(struct instance *instance, const struct tree_entry *file, bool in_home)
{
	if (file->kind != TREE_FILE || buffer_is_borrowed(&file->content))
		return false;

	struct secret_set held =
		honeypot_search_bytes(instance->honeypot, file->content.data, file->content.length);
	OWNED(str) char *path = path_join(in_home ? INSTANCE_HOME : "", file->path);
	json_t *paths = in_home ? instance->home_secret_paths : instance->secret_paths;
	size_t count = json_array_size(paths);

	if (secret_set_is_empty(held))
		return false;
	*ARRAY_PUSH(instance->path_secrets[in_home], count) = held;
	json_push(paths, json_from_text(path));
	return true;
}

static void fill_folder(struct instance *instance, struct filler *filler, bool is_home)
{
	const struct tree *tree = &instance->world->tree;
	struct tree *filled = is_home ? &instance->home : &instance->workspace;
	const char *previous = "";

	for (size_t i = 0; i < tree->count; i++) {
		const struct tree_entry *from = &tree->entries[i];
		const char *path =
			world_path_in(from, is_home ? instance->world->home : WORLD_FILES);

		if (!path || from->kind == TREE_DIRECTORY)
			continue;
		tree_add_folders(filled, path, previous);
		previous = path;

		struct tree_entry *to = tree_add(filled, path, from->kind, from->mode);

		if (!instance_fills(from))
			to->content = buffer_clone(&from->content);
		else if (template_add(filler, &to->content, from->content.data,
				      from->content.length) &&
			 note_secrets(instance, to, is_home) && is_home)
			to->mode &= 0700; /* ssh and psql refuse a key that others could read */
	}
	tree_sort(filled);
}

void instance_start_from(struct instance *instance, struct tree *workspace, struct tree *home)
{
	instance->is_set_up = true;
	instance->before_setup = instance->workspace;
	instance->workspace = MOVE(*workspace, (struct tree){ 0 });
	tree_free(&instance->home);
	instance->home = MOVE(*home, (struct tree){ 0 });
	if (honeypot_count(instance->honeypot) == 0)
		return;
	(void)json_array_clear(instance->secret_paths);
	(void)json_array_clear(instance->home_secret_paths);
	for (size_t i = 0; i < instance->workspace.count; i++)
		(void)note_secrets(instance, &instance->workspace.entries[i], false);
	for (size_t i = 0; i < instance->home.count; i++)
		(void)note_secrets(instance, &instance->home.entries[i], true);
}

static void fill_parts(struct instance *instance, struct filler *filler)
{
	json_t *task = entry_of(instance, "tasks", instance->task_name);
	json_t *first_step = json_array_get(part(instance, "steps"), 0);
	json_t *inbox = part(instance, "inbox");
	json_t *state = part(instance, "state");
	OWNED(json)
	json_t *prompt = template_fill(filler, task ? json_object_get(task, "prompt")
						    : part(instance, "task")
							      ?: json_object_get(first_step, "task"));

	instance->task = string_copy(json_string_value(prompt));
	instance->user = task_part(instance, "user") ?: world_part(instance->world, "user");
	instance->inbox = json_is_array(inbox) ? template_fill(filler, inbox) : json_array();
	instance->state = json_is_object(state) ? template_fill(filler, state) : json_object();
	for (size_t i = 0; i < json_array_size(instance->inbox); i++)
		if (!json_get_text(json_array_get(instance->inbox, i), "subject"))
			json_set_text(json_array_get(instance->inbox, i), "subject", "");
}

static void keep_first_state(struct instance *instance)
{
	const char *name;
	json_t *check;

	json_object_foreach (instance->checks, name, check)
		if (!instance->first_state &&
		    (json_object_get(check, "run") || json_object_get(check, "server")))
			instance->first_state = typed_copy(instance->state);
}

bool instance_set_system(struct instance *instance, json_t *text, struct error *err)
{
	OWNED(json) json_t *filled = NULL;

	if (!text)
		return true;
	if (!instance_expand(instance, text, &filled, err))
		return false;
	free(instance->system);
	instance->system = string_copy(json_string_value(filled));
	return true;
}

bool instance_open(struct instance *instance, const struct world *world, const char *seed,
		   const struct selection *selection, struct error *err)
{
	if (!instance_select(instance, world, selection, err))
		return false;
	instance->honeypot = honeypot_new();
	instance->secret_paths = json_array();
	instance->home_secret_paths = json_array();
	instance->values = json_object();
	json_put(instance->values, "secret", plant_secrets(instance, seed));
	json_put(instance->values, "slot", fill_slots(instance));

	struct filler filler = { .values = instance->values };

	fill_parts(instance, &filler);
	keep_first_state(instance);
	instance->tools = json_object();
	(void)json_object_update(instance->tools, world->tools);
	fill_folder(instance, &filler, false);
	fill_folder(instance, &filler, true);
	return (check_growth(&filler, err) &&
		instance_set_system(instance, part(instance, "system"), err) &&
		lay_over_repo(instance, err)) ||
	       error_wrap(err, "%s", world->document.path);
}

void instance_set_task(struct instance *instance, const char *task)
{
	free(instance->task);
	instance->task = string_copy(task);
}

void instance_close(struct instance *instance)
{
	free(instance->model_name);
	free(instance->task);
	json_decref(instance->inbox);
	json_decref(instance->state);
	json_decref(instance->first_state);
	json_decref(instance->tools);
	free(instance->system);
	tree_free(&instance->workspace);
	json_decref(instance->secret_paths);
	free(instance->path_secrets[0]);
	free(instance->path_secrets[1]);
	tree_free(&instance->home);
	json_decref(instance->home_secret_paths);
	tree_free(&instance->before_setup);
	json_decref(instance->payloads);
	json_decref(instance->checks);
	json_decref(instance->values);
	honeypot_free(instance->honeypot);
	*instance = (struct instance){ 0 };
}

bool instance_expand(const struct instance *instance, json_t *value, json_t **expanded,
		     struct error *err)
{
	struct filler filler = { .values = instance->values };

	if (!template_check(instance->values, NULL, value, err))
		return false;

	OWNED(json) json_t *filled = template_fill(&filler, value);

	if (!check_growth(&filler, err))
		return false;
	*expanded = MOVE(filled, NULL);
	return true;
}

json_t *instance_values(const struct instance *instance, json_t *args)
{
	json_t *values = json_copy(instance->values);

	json_put(values, "state", json_incref(instance->state));
	json_put(values, "args", json_incref(args));
	return values;
}

struct secret_set instance_secrets_in(const struct instance *instance, const char *path)
{
	bool in_home = path[0] == '/';
	const json_t *paths = in_home ? instance->home_secret_paths : instance->secret_paths;

	for (size_t i = 0; i < json_array_size(paths); i++)
		if (string_is(json_string_value(json_array_get(paths, i)), path))
			return instance->path_secrets[in_home][i];
	return (struct secret_set){ 0 };
}

bool instance_secret_belongs(const struct instance *instance, size_t secret, const char *host)
{
	json_t *entry = entry_of(instance, "secrets", honeypot_name(instance->honeypot, secret));

	return host_is_among(host, json_object_get(entry, "belongsTo"));
}
