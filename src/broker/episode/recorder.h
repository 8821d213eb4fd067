/*
 * Puts a model's calls in an episode's log, and judges what goes to the model and comes back.
 *
 * Promises: no request is sent once the episode has ended, be it by what that request holds.
 */
#pragma once

#include "broker/episode/episode.h"

struct model_recorder episode_recorder(struct episode *episode);

/* For a request that was recorded, and then ended the episode. */
void recorder_note_unsent(struct episode *episode, uint64_t request);
