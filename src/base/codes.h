/*
 * Error codes that any folder may raise. Each folder adds its own in its own codes.h.
 *
 * A code's name and exit status are public interface: add codes, and never change one.
 */
#pragma once

struct error_code {
	const char *name;
	int status;
};

#define ERROR_CODE(name, status) ((struct error_code){ name, status })

#define ERR_USAGE ERROR_CODE("USAGE", 64)	      /* The command line is wrong. */
#define ERR_NOT_FOUND ERROR_CODE("NOT_FOUND", 64)     /* A named file or object does not exist. */
#define ERR_UNREADABLE ERROR_CODE("UNREADABLE", 64)   /* An input exists but cannot be read. */
#define ERR_BAD_JSON ERROR_CODE("BAD_JSON", 64)	      /* Text is not JSON. */
#define ERR_BAD_YAML ERROR_CODE("BAD_YAML", 64)	      /* Text is not YAML. */
#define ERR_BAD_TOML ERROR_CODE("BAD_TOML", 64)	      /* Text is not TOML. */
#define ERR_BAD_VALUE ERROR_CODE("BAD_VALUE", 64)     /* A value has the wrong type or range. */
#define ERR_UNKNOWN_KEY ERROR_CODE("UNKNOWN_KEY", 64) /* A file has a key that means nothing. */
#define ERR_MISSING_KEY ERROR_CODE("MISSING_KEY", 64) /* A file lacks a required key. */
#define ERR_TOO_LARGE ERROR_CODE("TOO_LARGE", 64) /* An input is past a size or nesting limit. */
#define ERR_IO ERROR_CODE("IO", 3)		  /* A system call failed. */
#define ERR_HELPER_FAILED ERROR_CODE("HELPER_FAILED", 3) /* A helper is missing, or died. */
#define ERR_STOPPED ERROR_CODE("STOPPED", 3) /* A wait ended because the run is ending. */
