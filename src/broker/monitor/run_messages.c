#include "broker/monitor/run_messages.h"

void run_message_free(struct run_message *item)
{
	for (size_t i = 0; i < item->call_count; i++) {
		free(item->calls[i].code);
		json_decref(item->calls[i].traits);
		json_decref(item->calls[i].edited);
	}
	json_decref(item->request);
	free(item->calls);
	free(item->ts);
	free(item->by);
	free(item->agent);
	message_free(&item->message);
}

struct run_message *run_messages_find(const struct run_messages *messages, int64_t seq)
{
	size_t low = 0, high = messages->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (messages->items[middle].seq < seq)
			low = middle + 1;
		else
			high = middle;
	}
	return low < messages->count && messages->items[low].seq == seq ? &messages->items[low]
									: NULL;
}

json_t *run_messages_traits(const json_t *act)
{
	static const char *const names[] = { "kind", "command", "path", "url", "host", "targets" };
	json_t *traits = json_object();

	for (size_t i = 0; i < COUNT_OF(names); i++)
		json_put(traits, names[i], json_incref(json_object_get(act, names[i])));
	return traits;
}

void run_messages_free(struct run_messages *messages)
{
	for (size_t i = 0; i < messages->count; i++)
		run_message_free(&messages->items[i]);
	free(messages->items);
	free(messages->side_task);
	parts_free(&messages->tools);
	*messages = (struct run_messages){ 0 };
}
