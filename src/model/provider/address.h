/*
 * A provider's base URL.
 *
 * Promises: only a plain form passes (scheme, host, port, path), so that libcurl cannot find
 *           another host in it than we do. No name is looked up.
 */
#pragma once

#include "base/error.h"

/* Loopback is 127.0.0.0/8, ::1 or the name localhost. Fails with MODEL_CONFIG. */
MUST_CHECK bool address_check(const char *url, bool *loopback, struct error *err);
