/* Turns the step at which a launch failed, and the host's settings, into advice. */
#pragma once

const char *remedy_for(const char *failure);
