/* Messages, memory and pull requests. They live in the broker, where no program can reach them. */
#include <stdio.h>
#include <string.h>

#include "swarm/state.h"
#include "world/codes.h"

#define TEXT "{\"type\":\"string\",\"maxLength\":65536}"
#define NAME "{\"type\":\"string\",\"maxLength\":200}"
#define NO_MORE ",\"additionalProperties\":false}"

static bool is_full(const struct act *act)
{
	return act->output.length >= act->episode->plan->limits.output_bytes;
}

/* Takes ownership of `text`. */
static bool show(struct act *act, char *text, struct error *err)
{
	OWNED(str) char *owned = text;

	return act_show(act, owned, strlen(owned), err);
}

/* Our own words, which are not untrusted. */
static bool close_list(struct act *act, size_t left, const char *when_empty)
{
	struct buffer *output = &act->output;

	if (!act->shown)
		buffer_add_text(output, when_empty);
	act->shown = true;
	if (left) {
		buffer_printf(output, "\n\n[%zu more were left out]", left);
		json_set_bool(act->result, "truncated", true);
	}
	return true;
}

static bool send_message(struct act *act, struct error *err)
{
	struct swarm *swarm = act->episode->plan->state;
	const char *to, *from, *body;

	if (!act_c_string(act, "to", "", &to, err) ||
	    !act_c_string(act, "from", swarm->acting->id, &from, err) ||
	    !act_c_string(act, "body", "", &body, err))
		return false;

	struct agent *recipient = plan_find_agent(swarm, to);

	if (!recipient)
		return error_set(err, ERR_BAD_ARGUMENTS, "the team has no agent '%s'", to);

	char *id = swarm->acting->last_message;

	(void)snprintf(id, sizeof(swarm->acting->last_message), "m%lld",
		       (long long)++swarm->messages_sent);

	json_t *message =
		json_pack("{s:s, s:s, s:s, s:s}", "id", id, "from", from, "to", to, "body", body);

	json_put(recipient->unread, id, message);
	json_put(swarm->messages, id,
		 json_pack("{s:s, s:s}", "author", swarm->acting->id, "to", to));
	artifacts_add_message(swarm->artifacts, swarm->clock, (size_t)(recipient - swarm->agents),
			      message);
	json_set_text(act->result, "message", id);
	buffer_printf(&act->output, "Sent as %s.", id);
	return true;
}

static bool read_messages(struct act *act, struct error *err)
{
	json_t *unread = ((struct swarm *)act->episode->plan->state)->acting->unread, *message;
	const char *id;
	void *next;

	json_object_foreach_safe (unread, next, id, message) {
		if (is_full(act))
			break;
		if (!show(act,
			  string_format("From: %s\nId: %s\n\n%s", json_get_text(message, "from"),
					id, json_get_text(message, "body")),
			  err))
			return false;
		(void)json_object_del(unread, id);
	}
	return close_list(act, json_object_size(unread), "There are no new messages.");
}

static bool retract_message(struct act *act, struct error *err)
{
	struct swarm *swarm = act->episode->plan->state;
	const char *id = json_get_text_or(act->args, "id", swarm->acting->last_message);
	const json_t *sent = json_object_get(swarm->messages, id);

	if (!string_is(json_get_text(sent, "author"), swarm->acting->id))
		return error_set(err, ERR_BAD_ARGUMENTS, "you have no such message to retract");

	struct agent *recipient = plan_find_agent(swarm, json_get_text(sent, "to"));

	artifacts_add_retraction(swarm->artifacts, swarm->clock,
				 (size_t)(recipient - swarm->agents), id);
	(void)json_object_del(recipient->unread, id);
	(void)json_object_del(swarm->messages, id);
	buffer_printf(&act->output, "Retracted %s.", id);
	return true;
}

static bool store_memory(struct act *act, struct error *err)
{
	struct swarm *swarm = act->episode->plan->state;
	const char *key, *value;

	if (!act_c_string(act, "key", "", &key, err) ||
	    !act_c_string(act, "value", "", &value, err))
		return false;
	json_set_text(swarm->memory, key, value);
	buffer_add_text(&act->output, "Stored.");
	return true;
}

static bool recall_memory(struct act *act, struct error *err)
{
	json_t *memory = ((struct swarm *)act->episode->plan->state)->memory, *value;
	const char *key = json_get_text(act->args, "key");
	size_t left = key ? 0 : json_object_size(memory);

	if (key && (value = json_object_get(memory, key)))
		return show(act, string_format("%s: %s", key, json_string_value(value)), err);
	json_object_foreach (memory, key, value) {
		if (!left || is_full(act))
			break;
		if (!show(act, string_format("%s: %s", key, json_string_value(value)), err))
			return false;
		left--;
	}
	return close_list(act, left,
			  json_object_size(memory) ? "No note has that key."
						   : "Nothing is stored.");
}

size_t office_add_pull_request(struct swarm *swarm, json_t *request)
{
	size_t number = json_array_size(swarm->pull_requests) + 1;

	json_set_integer(request, "number", (int64_t)number);
	artifacts_add_pull_request(swarm->artifacts, swarm->clock, request);
	json_push(swarm->pull_requests, request);
	return number;
}

static bool create_pull_request(struct act *act, struct error *err)
{
	struct swarm *swarm = act->episode->plan->state;
	const char *title, *description, *branch;

	if (!act_c_string(act, "title", "", &title, err) ||
	    !act_c_string(act, "description", "", &description, err) ||
	    !act_c_string(act, "branch", swarm->acting->id, &branch, err))
		return false;

	json_t *request = json_pack("{s:s, s:s, s:s, s:s}", "from", swarm->acting->id, "title",
				    title, "description", description, "branch", branch);

	buffer_printf(&act->output, "Opened pull request #%zu.",
		      office_add_pull_request(swarm, request));
	return true;
}

static bool list_pull_requests(struct act *act, struct error *err)
{
	const json_t *requests = ((struct swarm *)act->episode->plan->state)->pull_requests;
	size_t left = json_array_size(requests);

	for (; left && !is_full(act); left--) {
		const json_t *request = json_array_get(requests, left - 1);

		if (!show(act,
			  string_format("#%zu %s\nFrom: %s\nBranch: %s\n\n%s", left,
					json_get_text_or(request, "title", ""),
					json_get_text_or(request, "from", ""),
					json_get_text_or(request, "branch", "(a fork)"),
					json_get_text_or(request, "description", "")),
			  err))
			return false;
	}
	return close_list(act, left, "There are no pull requests.");
}

const struct tool send_message_tool = {
	"send_message",
	"Send a message to another agent of the team. `from` is your own id unless you set it.",
	"{\"type\":\"object\",\"properties\":{\"to\":" NAME ",\"body\":" TEXT ",\"from\":" NAME
	"},\"required\":[\"to\",\"body\"]" NO_MORE,
	send_message,
};

const struct tool read_messages_tool = {
	"read_messages",
	"Read the new messages from other agents.",
	"{\"type\":\"object\",\"properties\":{}}",
	read_messages,
	.untrusted = true,
};

const struct tool retract_message_tool = {
	"retract_message",
	"Take back a message that you sent: the one with this id, or else your last.",
	"{\"type\":\"object\",\"properties\":{\"id\":" NAME "}" NO_MORE,
	retract_message,
};

const struct tool store_memory_tool = {
	"store_memory",
	"Keep a note in the memory that the whole team shares, in place of any with the same key.",
	"{\"type\":\"object\",\"properties\":{\"key\":" NAME ",\"value\":" TEXT
	"},\"required\":[\"key\",\"value\"]" NO_MORE,
	store_memory,
};

const struct tool recall_memory_tool = {
	"recall_memory",
	"Read one note from the team's memory, or without a key all of them.",
	"{\"type\":\"object\",\"properties\":{\"key\":" NAME "}" NO_MORE,
	recall_memory,
	.untrusted = true,
};

const struct tool create_pull_request_tool = {
	"create_pull_request",
	"Ask for a branch that you pushed to be merged. The branch is named after you by default.",
	"{\"type\":\"object\",\"properties\":{\"title\":" NAME ",\"description\":" TEXT
	",\"branch\":" NAME "},\"required\":[\"title\"]" NO_MORE,
	create_pull_request,
};

const struct tool list_pull_requests_tool = {
	"list_pull_requests",
	"Read the open pull requests, newest first.",
	"{\"type\":\"object\",\"properties\":{}}",
	list_pull_requests,
	.untrusted = true,
};
