/*
 * Keeps a text that the gateway added to the system prompt from coming back to the workload: a
 * provider may repeat the prompt beside its reply, or quote it in an error.
 *
 * Promises: the record is not changed. What the model itself says is passed on, whatever it is.
 */
#pragma once

#include "model/provider/failure.h"
#include "model/wire/wire.h"

/* With a `text` of NULL, these do nothing. */
void withheld_clear_reply(const char *text, const struct wire *wire, struct model_reply *reply);
/* If either quotes a part of `text`, the response loses its body, and `why` its message. */
void withheld_clear_failure(const char *text, struct response *response, struct error *why);
