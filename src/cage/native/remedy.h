/* Turns the step at which a launch failed, and the host's settings, into advice. */
#pragma once

#include "cage/native/launcher/wire.h"

const char *remedy_for(const struct wire_ready *failed);
