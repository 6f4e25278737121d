/* upload.h: writes blobs and entries to a remote cache. Blobs are verified first, and precede their entry.
 * Thread-safe. ERROR_TRANSIENT means that a blob is neither in the store nor in the remote cache. */
#pragma once

#include "engine/cache/shared_result.h"
#include "engine/remote/remote_cache.h"

typedef enum {
    UPLOAD_NEW,    /* a small object is sent without asking whether it exists */
    UPLOAD_REPAIR, /* only the objects that are missing, or have the wrong size */
    UPLOAD_FORCED, /* every object */
} UploadMode;

/* Uploads the file or directory of each entry of `outputs`. */
bool upload_outputs(RemoteCache *remote, Store *store, GBytes *outputs, UploadMode mode, GError **err);

/* Adds to the counts of `remote`. With `is_forced`, `shared` replaces all entries of its
 * action; otherwise an intact entry with the same dependencies is kept. */
bool upload_result(RemoteCache *remote, Store *store, const SharedResult *shared, bool is_forced,
                   GError **err);

/* True if `entry` replaced the action's results after the one with these `outputs` and `origin` was produced.
 */
bool is_superseded_by(GBytes *outputs, const json_t *origin, const SharedResult *entry);
