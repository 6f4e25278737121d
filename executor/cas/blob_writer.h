/* blob_writer.h: writes one blob that is received in chunks. It appears only if it matches its digest. */
#pragma once

#include "executor/cas/store.h"

typedef struct BlobWriter BlobWriter;

/* `mask` (permissions.h) restricts who can read the blob. */
BlobWriter *blob_writer_new(Store *store, const Digest *expected, mode_t mask);

typedef struct {
    const Digest *expected; /* NULL accepts any bytes */
    const char *destination;
    const char *temp_path; /* unique, and on the file system of `destination` */
    /* Optional: used instead of `temp_path` unless another writer has it. What a writer leaves there without
     * committing is the start of the next one's blob. Requires `expected`. */
    const char *partial_path;
    mode_t mode;
    bool ignores_umask;
} BlobWriterOptions;

BlobWriter *blob_writer_open(const BlobWriterOptions *options);
/* The number of bytes so far, with those of an earlier writer. */
uint64_t blob_writer_get_size(const BlobWriter *blob_writer);
/* Returns false after a failure, which blob_writer_commit() reports. */
bool blob_writer_write(BlobWriter *blob_writer, const void *data, size_t size);
/* Fails with ERROR_INPUT if the bytes do not match the expected digest. */
bool blob_writer_commit(BlobWriter *blob_writer, bool is_durable, GError **err);
void blob_writer_free(BlobWriter *blob_writer); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BlobWriter, blob_writer_free)

/* Sets `err` for bytes that were received as the blob `expected`, and returns false. */
bool report_digest_mismatch(const Digest *expected, GError **err);
