/* What each kind of host answers, as a table. */
#pragma once

#include "broker/internet/exchange.h"

/* For a request that is recorded and allowed. Finishes the exchange, now or later. */
void answer_exchange(struct exchange *exchange);
