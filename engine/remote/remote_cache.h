/* remote_cache.h: one command's connection to a remote cache. Nothing is opened until it is needed.
 * Thread-safe. In this directory, ERROR_TRANSIENT means that one object is missing or damaged, and any other
 * error that the cache cannot be used. */
#pragma once

#include "executor/objects/object_store.h"

typedef struct {
    const char *url; /* NULL if none is configured */
    bool should_read, should_push;
    bool is_pull; /* a miss executes nothing, and a forced replacement supersedes the local result */
    bool ignores_software, forces_push;
} RemoteCacheOptions;

typedef enum { REMOTE_READ, REMOTE_WRITE, REMOTE_ACCESS_COUNT } RemoteAccess;

typedef struct {
    atomic_uint pulled, pushed, present, withheld;
    atomic_uint differing; /* results that were not pushed, as the remote cache has other outputs for them */
} RemoteCounts;

typedef struct RemoteCache RemoteCache;

RemoteCache *remote_cache_new(const RemoteCacheOptions *options);
void remote_cache_free(RemoteCache *remote); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RemoteCache, remote_cache_free)

const RemoteCacheOptions *remote_cache_get_options(const RemoteCache *remote);
TransferState *remote_cache_get_state(RemoteCache *remote);
RemoteCounts *remote_cache_get_counts(RemoteCache *remote);
/* If no URL is configured, `url` is used from now on for the downloads that an earlier command deferred. */
void remote_cache_set_fallback_url(RemoteCache *remote, const char *url);

/* The first call checks the version of the layout. Returns NULL once `access` has failed. */
ObjectStore *remote_cache_connect(RemoteCache *remote, RemoteAccess access, GError **err);
/* Records a failure, which ends `access` unless it is ERROR_TRANSIENT. Returns a note for the user if it is
 * the first, and otherwise NULL. */
char *remote_cache_record_error(RemoteCache *remote, RemoteAccess access, const GError *error);
/* Fails with the first recorded error. */
bool remote_cache_check_errors(RemoteCache *remote, RemoteAccess access, GError **err);

/* What this command has learnt about the object, or the entries of the action, with a digest. */
typedef enum { OBJECT_STATE_UNKNOWN, OBJECT_STATE_DAMAGED, OBJECT_STATE_UPLOADED } ObjectState;
ObjectState remote_cache_get_object_state(RemoteCache *remote, const Digest *digest);
void remote_cache_set_object_state(RemoteCache *remote, const Digest *digest, ObjectState state);

/* Waits until no other thread transfers the contents with `digest`. */
typedef struct {
    RemoteCache *remote;
    Digest digest;
} TransferLock;
TransferLock transfer_lock_acquire(RemoteCache *remote, const Digest *digest);
void transfer_lock_release(TransferLock *lock);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TransferLock, transfer_lock_release)

/* Outputs that are not published are downloaded when a task needs them, until one proves unavailable. */
bool remote_cache_defers_downloads(const RemoteCache *remote);
void remote_cache_stop_deferring(RemoteCache *remote);

/* SECTION/DIGEST */
char *format_object_key(const char *section, const Digest *digest);
