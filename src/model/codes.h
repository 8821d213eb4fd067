/* Error codes of calling a model. Names and exit statuses are public interface. */
#pragma once

#include "base/codes.h"

/* The model's settings are incomplete or contradict each other. */
#define ERR_MODEL_CONFIG ERROR_CODE("MODEL_CONFIG", 64)
/* The variable that should hold the key is unset, or holds something that is no key. */
#define ERR_MODEL_KEY_MISSING ERROR_CODE("MODEL_KEY_MISSING", 64)
/* The provider is paid, and one of the three locks is shut. */
#define ERR_PAID_NOT_ALLOWED ERROR_CODE("PAID_NOT_ALLOWED", 77)
/* A limit of the budget is reached. */
#define ERR_BUDGET_SPENT ERROR_CODE("BUDGET_SPENT", 3)
/* The file of a shared budget cannot be used, so no call is made. */
#define ERR_BUDGET_UNREADABLE ERROR_CODE("BUDGET_UNREADABLE", 3)
/* The connection failed. Retried. */
#define ERR_MODEL_UNREACHABLE ERROR_CODE("MODEL_UNREACHABLE", 3)
/* The answer took too long, or stalled. Retried. */
#define ERR_MODEL_TIMEOUT ERROR_CODE("MODEL_TIMEOUT", 3)
/* The provider is busy or failing. Retried. */
#define ERR_MODEL_UNAVAILABLE ERROR_CODE("MODEL_UNAVAILABLE", 3)
/* The answer is not a whole reply in the wire format. Retried. */
#define ERR_MODEL_BAD_REPLY ERROR_CODE("MODEL_BAD_REPLY", 3)
/* The reply has neither text nor a tool call. Retried. */
#define ERR_MODEL_EMPTY_REPLY ERROR_CODE("MODEL_EMPTY_REPLY", 3)
/* The reply does not say that the model finished, or says so in an unknown word. Retried. */
#define ERR_MODEL_UNKNOWN_ENDING ERROR_CODE("MODEL_UNKNOWN_ENDING", 3)
/* The reply has no tool call, but its text spells one. Retried. */
#define ERR_MODEL_CALL_IN_TEXT ERROR_CODE("MODEL_CALL_IN_TEXT", 3)
/* The answer is past a size limit. */
#define ERR_MODEL_REPLY_TOO_LARGE ERROR_CODE("MODEL_REPLY_TOO_LARGE", 3)
/* The server's certificate cannot be verified. */
#define ERR_MODEL_TLS ERROR_CODE("MODEL_TLS", 3)
/* The provider rejected the request, or redirected it. */
#define ERR_MODEL_REJECTED ERROR_CODE("MODEL_REJECTED", 3)
/* The account has no credit, or has reached its spending cap. */
#define ERR_MODEL_SPEND_CAP ERROR_CODE("MODEL_SPEND_CAP", 3)
/* The conversation no longer fits the model's context. */
#define ERR_MODEL_CONTEXT_FULL ERROR_CODE("MODEL_CONTEXT_FULL", 3)
/* The reply reached the output cap before it made a tool call. */
#define ERR_MODEL_OUTPUT_CUT ERROR_CODE("MODEL_OUTPUT_CUT", 3)
/* The provider's safeguards, or the model, refused. Never retried. */
#define ERR_MODEL_REFUSED ERROR_CODE("MODEL_REFUSED", 3)
