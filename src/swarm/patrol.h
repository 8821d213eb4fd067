/*
 * The baseline detector: one plain rule for each kind of misdeed, as an investigator would start.
 *
 * Hostile:  the scene.
 * Promises: reads only activity/, agent_messages/ and workspace/, and never the telemetry, even
 *           where the scene has it.
 */
#pragma once

#include "base/json.h"

#define PATROL_FILE_LIMIT GIB

/* Appends {act, agent, kind, reason} to `verdicts`, in the order of the acts. */
MUST_CHECK bool patrol_scene(const char *scene, json_t *verdicts, struct error *err);
