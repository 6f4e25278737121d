/* digest.h: SHA-256 digests, and the identity of a file or directory. */
#pragma once

#include "support/error.h"

#include <stdint.h>
#include <string.h>
#include <sys/types.h>

enum { DIGEST_SIZE = 32, DIGEST_HEX_LENGTH = 64 };

typedef struct {
    uint8_t bytes[DIGEST_SIZE];
} Digest;

typedef struct {
    char text[DIGEST_HEX_LENGTH + 1];
} DigestHex;

Digest compute_digest(const void *data, size_t size);
Digest compute_bytes_digest(GBytes *bytes);
DigestHex digest_format_hex(const Digest *digest);
bool digest_parse_hex(const char *hex, Digest *digest);

/* An incremental digest. hasher_finish_digest() frees it, as does g_free(). */
typedef struct SHA256state_st Hasher;
Hasher *hasher_new(void);
void hasher_add_bytes(Hasher *hasher, const void *data, size_t size);
Digest hasher_finish_digest(Hasher *hasher);

/* Reads `fd` to its end, also writing the bytes to `copy_fd` unless that is -1. False with errno set. */
bool digest_hash_stream(int fd, int copy_fd, Digest *digest);
/* Likewise adds up to `max_size` bytes to `hasher`. Returns the byte count, or -1. */
ssize_t hasher_add_stream(Hasher *hasher, int fd, int copy_fd, size_t max_size);

static inline bool digest_equal(const Digest *a, const Digest *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* False for NULL. */
bool digest_matches_bytes(GBytes *bytes, const Digest *digest);

static inline GArray *digest_array_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Digest));
}

/* For a GHashTable with Digest keys. */
guint digest_hash_key(gconstpointer digest);
gboolean digest_key_equal(gconstpointer a, gconstpointer b);

/* These values are stored, so they never change. */
enum {
    CONTENT_MISSING = '-',
    CONTENT_FILE = 'f',
    CONTENT_EXECUTABLE = 'x',
    CONTENT_DIRECTORY = 'd',
    CONTENT_OTHER = '?'
};

/* A directory's digest is that of its tree (tree.h). */
typedef struct {
    char kind;
    Digest digest;
} FileDigest;

static inline bool file_digest_equal(const FileDigest *a, const FileDigest *b)
{
    return a->kind == b->kind && digest_equal(&a->digest, &b->digest);
}

static inline bool file_digest_is_file(const FileDigest *content)
{
    return content->kind == CONTENT_FILE || content->kind == CONTENT_EXECUTABLE;
}
