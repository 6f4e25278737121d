/* url_inputs.h: inputs that are URLs. Each is downloaded once into the store, and the project's lock file
 * pins its digest. Thread-safe. */
#pragma once

#include "engine/cache/project.h"
#include "engine/remote/remote_cache.h"

#define URL_LOCK_FILE "xpflow.lock"

/* What happens to a URL that the lock file lacks. */
typedef enum { UNPINNED_IS_MISSING, UNPINNED_IS_DOWNLOADED, UNPINNED_IS_ERROR } UnpinnedPolicy;

typedef struct UrlInputs UrlInputs;

/* With UNPINNED_IS_MISSING, and for url_inputs_resolve() alone, `project` and `remote` may be NULL. */
UrlInputs *url_inputs_new(const Project *project, RemoteCache *remote, UnpinnedPolicy policy);
void url_inputs_free(UrlInputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UrlInputs, url_inputs_free)

/* Uses the network only for a URL that is not pinned. */
bool url_inputs_resolve(UrlInputs *inputs, const char *url, FileDigest *content, GError **err);
/* The project-relative path of the copy that tasks read. It ends in the URL's file name. */
char *url_input_format_path(const char *url, const FileDigest *content);
/* Creates that copy: from the store, or else from the remote cache or the URL. */
bool url_inputs_materialize(UrlInputs *inputs, const char *url, const FileDigest *content, GError **err);

/* True once a URL has been resolved. */
bool url_inputs_has_read_lock(UrlInputs *inputs);
/* The pinned URLs. */
GStrv url_inputs_list_pinned(UrlInputs *inputs, GError **err);
/* Downloads `url` again, and pins what it has now. `*previous` is CONTENT_MISSING if it was not pinned. */
bool url_inputs_update(UrlInputs *inputs, const char *url, FileDigest *previous, FileDigest *current,
                       GError **err);

/* The text of a lock file, as a JSON object from URL to {"sha256", "size"}. */
struct json_t *url_lock_parse(const char *text, size_t size, GError **err);
