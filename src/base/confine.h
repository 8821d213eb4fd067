/* A helper that parses hostile bytes gives up everything but the descriptors that it holds. */
#pragma once

#include "base/error.h"

/* Afterwards it can open no file, make no socket, start no program and signal no process. */
MUST_CHECK bool confine_self(struct error *err);
