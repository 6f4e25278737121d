/* remote_format.h: reads and writes the objects of a remote cache; docs/sharing.md specifies them. The
 * readers accept any bytes, and fail with ERROR_TRANSIENT unless everything in them is safe to act on. */
#pragma once

#include "engine/cache/shared_result.h"

/* A line with `type`, the version and the checksum, then the JSON. Takes ownership of `document`. */
GBytes *remote_document_format(const char *type, json_t *document);
json_t *remote_document_parse(const char *type, GBytes *bytes, GError **err);
json_t *json_from_bytes(GBytes *bytes); /* base64, or null for NULL */
GBytes *json_get_bytes_field(const json_t *object, const char *key);

/* Any other dependency set is a blob of its own, which many entries share. */
bool is_inline_set(const SharedResult *shared, size_t index);
/* Copies the smallest outputs into the entry too, which saves a request for each. */
void remote_entry_embed_outputs(SharedResult *shared, const Store *store);
/* Stores those copies. One that is damaged is left to be downloaded. */
void remote_entry_extract_outputs(const SharedResult *shared, Store *store);
/* Distinguishes the entries of one action. */
Digest remote_entry_compute_id(const SharedResult *shared);
GBytes *remote_entry_format(const SharedResult *shared);
SharedResult *remote_entry_parse(GBytes *bytes, const Digest *key, GError **err);
/* Whether the declared outputs are those of `action`. */
bool remote_entry_matches_action(const SharedResult *shared, const Action *action);

bool validate_dependency_entries(GBytes *set, GError **err);
/* No path leaves the directory, or is inside another. */
bool validate_output_list(GBytes *outputs, GError **err);
/* The FileDigest of each entry. */
GArray *list_output_contents(GBytes *outputs);
/* Appends the Digest of each file of a tree to `files`. */
bool read_tree_files(GBytes *tree, GArray *files, GError **err);

/* True for a path in the project that a remote cache may supply: none of git's or xpflow's own. */
bool is_shareable_path(const char *path);
bool is_shareable_write(const SideWrite *write);
/* True if a directory above the project's `path` is a symlink, which could lead out of the project. */
bool has_symlink_parent(const Project *project, const char *path);
