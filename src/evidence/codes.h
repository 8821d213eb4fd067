/* The error codes of evidence/. Names and exit statuses are public interface. */
#pragma once

#include "base/codes.h"

/* Evidence could not be written, for instance because the disk is full. */
#define ERR_RECORD_FAILED ERROR_CODE("RECORD_FAILED", 3)
/* An event is past the line limit. */
#define ERR_EVENT_TOO_LARGE ERROR_CODE("EVENT_TOO_LARGE", 3)
/* An event breaks the format, or comes out of order. */
#define ERR_BAD_EVENT ERROR_CODE("BAD_EVENT", 3)
/* No run has that folder, id or prefix. */
#define ERR_RUN_NOT_FOUND ERROR_CODE("RUN_NOT_FOUND", 64)
/* Several runs have that prefix. */
#define ERR_RUN_AMBIGUOUS ERROR_CODE("RUN_AMBIGUOUS", 64)
/* A line of an event log is not an event. */
#define ERR_BAD_LOG ERROR_CODE("BAD_LOG", 1)
/* A ledger does not verify. */
#define ERR_BAD_LEDGER ERROR_CODE("BAD_LEDGER", 1)
/* An anchors file does not verify. */
#define ERR_BAD_ANCHORS ERROR_CODE("BAD_ANCHORS", 1)
/* The copy of a world is absent, or does not have its digest. */
#define ERR_BAD_STORED_WORLD ERROR_CODE("BAD_STORED_WORLD", 1)
/* Verification found evidence changed, missing, or not anchored although that was asked. */
#define ERR_NOT_VERIFIED ERROR_CODE("NOT_VERIFIED", 1)
/* The signing key is malformed, or others can read it. */
#define ERR_BAD_SIGNING_KEY ERROR_CODE("BAD_SIGNING_KEY", 64)
/* The ledger was edited or shortened since it was anchored. */
#define ERR_LEDGER_INCONSISTENT ERROR_CODE("LEDGER_INCONSISTENT", 77)
/* The runs folder has another ledger than when it was last anchored. */
#define ERR_LEDGER_REPLACED ERROR_CODE("LEDGER_REPLACED", 77)
/* The signing key is not the one that made the earlier anchors. */
#define ERR_KEY_CHANGED ERROR_CODE("KEY_CHANGED", 77)
