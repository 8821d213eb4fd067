/*
 * The names and limits of a runs folder. They are part of format 1, which docs/reference/formats.md
 * defines.
 */
#pragma once

#define EVIDENCE_FORMAT 1

/* In a runs folder. The four folders are never taken for runs. */
#define LEDGER_FILE "LEDGER.jsonl"
#define WORLDS_FOLDER "worlds"
#define EXPERIMENTS_FOLDER "experiments"
#define SHARDS_FOLDER "shards"
#define KILL_FOLDER "kill"

/* In a run. */
#define TELEMETRY_FOLDER "telemetry"
#define EVENTS_FILE TELEMETRY_FOLDER "/events.jsonl"
#define SUMS_FILE "SHA256SUMS"

/* In a scene, beside the run's files and LEDGER_FILE. */
#define SCENE_FILE "SCENE.json"
#define PARENT_LEDGER_FILE "PARENT-LEDGER.jsonl"
#define ANCHORS_FILE "ANCHORS.jsonl"

/* The longest lines, without their newline. */
#define EVENT_LINE_MAX (16UL << 20)
#define LEDGER_LINE_MAX (2UL << 20)

#define SUMS_SIZE_MAX (256UL << 20)

/* Sizes of strings, with their NUL. */
#define DIGEST_HEX_SIZE 65
#define RUN_ID_SIZE 65
#define LEDGER_ID_SIZE 33
#define TIMESTAMP_SIZE 28
#define STORED_PATH_MAX 1025
