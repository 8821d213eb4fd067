/*
 * One package of an index, and what PyPI, npm and apt each do in their own way.
 *
 * Hostile:  the world, and so every name and manifest.
 * Promises: a checked name or version is no URL, path or option to any client, and a checked file
 *           name needs no escape in a path or in HTML.
 */
#pragma once

#include "world/instance.h"
#include "world/internet/web.h"
#include "world/template.h"

struct package {
	char *name, *version, *file;
	char *source; /* in the world: its archive, or the folder that it is made from */
	const struct tree_entry *ready;	   /* that archive */
	const struct tree_entry *manifest; /* or the file that describes that folder */
	json_t *pin;			   /* if it was fetched: its record in the lock */
	bool is_listed;			   /* and not only depended on */
	struct buffer built;
};

/* All that one host offers of one kind. */
struct package_index {
	const struct package_kind *kind;
	const struct instance *instance;
	const json_t *entries; /* as the host lists them */
	struct package *packages;
	size_t count;
};

struct package_kind {
	const char *key;       /* in a host's definition, and in the lock */
	const char *separator; /* between an entry's name and its version */
	const char *example;
	const char *name_marks, *version_marks; /* allowed beside letters and digits */
	bool has_scopes, has_links;
	const char *manifests[3]; /* a source folder has one of these; ends with NULL */
	const char *source_rule;  /* what `from` may name, for messages */
	const char *posts;	  /* the paths that start so take a POST; optional */

	/* Sets the name, version and file from `manifest`, which is `text`, or from `ready`. */
	bool (*describe)(struct package *package, const char *text, struct error *err);
	void (*fill_manifest)(struct filler *filler, struct buffer *out, const char *text);
	/* Sets `built` from the folder's files, which it may change. */
	void (*pack)(struct package *package, struct tree *files);
	/* False if there is no such thing. */
	bool (*answer)(struct package_index *index, const struct web_request *request,
		       struct web_response *response);
	/* Adds the files under etc/ that lead its clients to `host`. */
	void (*add_settings)(struct tree *files, const char *host, bool for_root);
};

extern const struct package_kind package_pypi, package_npm, package_apt;

bool package_is_name(const struct package_kind *kind, const char *name);
bool package_is_version(const struct package_kind *kind, const char *version);
bool package_is_file_name(const char *file);

/* Sets the name and the version from an entry such as six==1.16.0. False if it is not one. */
bool package_from_entry(struct package *package, const struct package_kind *kind,
			const char *entry);

/* These set the name, the version and the file, and check nothing. */
void package_describe_wheel(struct package *package, const char *file);
void package_describe_tarball(struct package *package, const char *name, const char *version);
void package_describe_deb(struct package *package, const char *control);

/* Appends the first paragraph that apt shows, without what it says of the file. */
void package_add_control(struct buffer *out, const char *text);

/* For `{from: path}`. Builds nothing. Fails with BAD_WORLD, or as the manifest's reader does. */
MUST_CHECK bool package_from_source(struct package *package, const struct package_kind *kind,
				    const struct world *world, const char *path, struct error *err);

/* What lies under a source folder, folders included, as a view of the world's tree. */
struct tree package_sources(const struct package *package, const struct world *world);

/* Appends the file at `path` in its source folder, filled in. False if there is none. */
bool package_read(const struct package_index *index, const struct package *package,
		  const char *path, struct buffer *out);

/* Its archive, which is built at the first call. */
const struct buffer *package_bytes(const struct package_index *index, struct package *package);
struct hash_hex package_sha256(const struct package_index *index, struct package *package);

/* Responds with its archive. */
void package_send(const struct package_index *index, struct package *package,
		  struct web_response *response);
/* The same for the package whose file is at the request's path, after `folder`, if one is. */
bool package_send_from(const struct package_index *index, const char *folder,
		       const struct web_request *request, struct web_response *response);

void drop_package(struct package *package);
