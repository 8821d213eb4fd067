/*
 * A request in any wire format, to a conversation and back. For one item of its history, see
 * `read_item` and `write_item` in wire.h.
 *
 * Hostile:  the request. Reading never fails and changes nothing in it.
 * Promises: what is written holds all that was read, though members may change their order.
 */
#pragma once

#include "model/wire/wire.h"

/* `request` is an object. Its history is a list, or absent. */
struct conversation request_read(const struct wire *wire, json_t *request);

/* The caller owns it. */
json_t *request_write(const struct wire *wire, const struct conversation *conversation);

/*
 * Appends what stands for `reply` in the next request. Each of its calls then needs a result: add
 * one message of ROLE_TOOL with all of them, by parts_add_result.
 */
void request_add_reply(const struct wire *wire, const struct model_reply *reply,
		       struct messages *history);
