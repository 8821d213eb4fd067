/*
 * The run's certificate authority, which vouches for any name.
 *
 * Promises: its key is made in this process, and never leaves it.
 */
#pragma once

#include <gnutls/gnutls.h>

#include "base/buffer.h"

/* Appends its certificate, in PEM. */
MUST_CHECK bool authority_make(struct buffer *certificate);

/* A server's credentials for `host`, which the caller frees. NULL on failure. */
gnutls_certificate_credentials_t authority_vouch(const char *host);
