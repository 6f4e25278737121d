/* object_store.h: named objects in a directory, on a cache server or in an S3 bucket. Every call blocks, and
 * is safe from any thread. An object appears completely or not at all. */
#pragma once

#include "executor/cas/blob_writer.h"
#include "support/parallel.h"

#include <stdatomic.h>

/* Shared by the transfers of one command. Initialize it to zero. */
typedef struct {
    atomic_uint_fast64_t sent_bytes, received_bytes;
    atomic_bool is_cancelled; /* transfers fail promptly once it is set */
    atomic_int helper_thread_count;
} TransferState;

/* Only OBJECT_FAILED comes with an error. */
typedef enum { OBJECT_FOUND, OBJECT_MISSING, OBJECT_FAILED } ObjectStatus;

typedef struct {
    /* Returning false ends the download with OBJECT_FOUND; the sink reports its own failure. */
    bool (*write)(void *user, const void *data, size_t size);
    void *user;
    uint64_t offset;    /* of the first byte to deliver */
    bool is_unverified; /* a download is then not resumed, as the object may have been replaced */
} ObjectSink;

typedef struct {
    GBytes *bytes; /* if NULL, the body is `size` bytes of `fd` */
    int fd;
    uint64_t size;
    const Digest *digest; /* of the contents, if it determines the key: the upload can then resume */
} ObjectBody;

typedef struct {
    const char *key;
    uint64_t size;
    double modification_time;
} ObjectInfo;

typedef void ObjectCallback(const ObjectInfo *object, void *user);

typedef struct ObjectStore ObjectStore;

typedef struct {
    ObjectStatus (*get_object)(ObjectStore *self, const char *key, const ObjectSink *sink, GError **err);
    ObjectStatus (*get_size)(ObjectStore *self, const char *key, uint64_t *size, GError **err);
    /* Replaces an existing object. */
    bool (*put_object)(ObjectStore *self, const char *key, const ObjectBody *body, GError **err);
    /* Visits each object with a valid key under `prefix`, which ends in a slash, in no fixed order. */
    bool (*list_objects)(ObjectStore *self, const char *prefix, ObjectCallback *callback, void *user,
                         GError **err);
    bool (*delete_object)(ObjectStore *self, const char *key, GError **err); /* a missing one is no error */
    /* Deletes what interrupted uploads left before `end_time`. */
    bool (*delete_partial_uploads)(ObjectStore *self, double end_time, GError **err);
    void (*destroy)(ObjectStore *self);
} ObjectStoreOps;

/* The first member of each back end. */
struct ObjectStore {
    const ObjectStoreOps *ops;
    TransferState *state;
};

/* A back end is one of these and a row in object_stores.def. It does no I/O on the store. */
typedef ObjectStore *ObjectStoreOpener(const char *url, TransferState *state, GError **err);

/* As get_object(), for the URL of one object. */
typedef ObjectStatus UrlDownloader(const char *url, TransferState *state, const ObjectSink *sink,
                                   GError **err);

bool is_url(const char *text);
/* Fails for a scheme that no back end has. */
bool object_store_check_url(const char *url, GError **err);
ObjectStore *object_store_open(const char *url, TransferState *state, GError **err);
void object_store_close(ObjectStore *store); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ObjectStore, object_store_close)

/* Downloads the single object that `url` names. */
ObjectStatus download_url(const char *url, TransferState *state, const ObjectSink *sink, GError **err);

/* A larger object is cut off after OBJECT_MAX_MEMORY_SIZE bytes, so that it fails its checksum. */
enum { OBJECT_MAX_MEMORY_SIZE = 64 << 20 };
ObjectStatus object_store_get_bytes(ObjectStore *store, const char *key, GBytes **bytes, GError **err);
bool object_store_put_bytes(ObjectStore *store, const char *key, GBytes *bytes, GError **err);
/* The keys under `prefix`, newest first. */
GPtrArray *object_store_list_keys(ObjectStore *store, const char *prefix, GError **err);

/* parallel_for_each() for transfers. Nested and concurrent loops share a limited number of threads. */
bool for_each_transfer(TransferState *state, size_t count, ParallelCallback *callback, void *user,
                       GError **err);

/* True for the keys of the layout in docs/sharing.md. No other file or object is read or deleted. */
bool object_key_is_valid(const char *key);
bool object_prefix_is_valid(const char *prefix);

/* A sink that continues where `writer` is. */
ObjectSink create_blob_sink(BlobWriter *writer);
