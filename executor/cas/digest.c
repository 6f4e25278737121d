#include "executor/cas/digest.h"

#include "support/files.h"

#include <errno.h>
#include <unistd.h>

/* The direct interface: EVP would load its providers at start-up and look one up for every small digest. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

enum { CHUNK_SIZE = 128 * 1024 };

Hasher *hasher_new(void)
{
    Hasher *hasher = g_new(Hasher, 1);
    SHA256_Init(hasher);
    return hasher;
}

void hasher_add_bytes(Hasher *hasher, const void *data, size_t size)
{
    SHA256_Update(hasher, data, size);
}

Digest hasher_finish_digest(Hasher *hasher)
{
    Digest digest;
    SHA256_Final(digest.bytes, hasher);
    g_free(hasher);
    return digest;
}

Digest compute_digest(const void *data, size_t size)
{
    Hasher *hasher = hasher_new();
    hasher_add_bytes(hasher, data, size);
    return hasher_finish_digest(hasher);
}

Digest compute_bytes_digest(GBytes *bytes)
{
    return compute_digest(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

ssize_t hasher_add_stream(Hasher *hasher, int fd, int copy_fd, size_t max_size)
{
    char chunk[CHUNK_SIZE];
    size_t total = 0;
    for (ssize_t size; total < max_size &&
                       (size = TEMP_FAILURE_RETRY(read(fd, chunk, MIN(sizeof chunk, max_size - total))));
         total += (size_t)size) {
        if (size < 0 || (copy_fd >= 0 && !fd_write_all(copy_fd, chunk, (size_t)size)))
            return -1;
        hasher_add_bytes(hasher, chunk, (size_t)size);
    }
    return (ssize_t)total;
}

bool digest_hash_stream(int fd, int copy_fd, Digest *digest)
{
    Hasher *hasher = hasher_new();
    bool is_complete = hasher_add_stream(hasher, fd, copy_fd, SIZE_MAX) >= 0;
    *digest = hasher_finish_digest(hasher);
    return is_complete;
}

bool digest_matches_bytes(GBytes *bytes, const Digest *digest)
{
    if (!bytes)
        return false;
    Digest actual = compute_bytes_digest(bytes);
    return digest_equal(&actual, digest);
}

DigestHex digest_format_hex(const Digest *digest)
{
    /* Written so that the compiler can do sixteen digits at a time. */
    uint8_t nibbles[DIGEST_HEX_LENGTH];
    for (size_t i = 0; i < DIGEST_SIZE; i++) {
        nibbles[2 * i] = digest->bytes[i] >> 4;
        nibbles[2 * i + 1] = digest->bytes[i] & 15;
    }
    DigestHex hex;
    for (size_t i = 0; i < DIGEST_HEX_LENGTH; i++)
        hex.text[i] = (char)(nibbles[i] + (nibbles[i] < 10 ? '0' : 'a' - 10));
    hex.text[DIGEST_HEX_LENGTH] = '\0';
    return hex;
}

bool digest_parse_hex(const char *hex, Digest *digest)
{
    if (!hex || strspn(hex, "0123456789abcdef") != DIGEST_HEX_LENGTH || hex[DIGEST_HEX_LENGTH])
        return false;
    for (size_t i = 0; i < DIGEST_SIZE; i++)
        digest->bytes[i] =
            (uint8_t)(g_ascii_xdigit_value(hex[2 * i]) * 16 + g_ascii_xdigit_value(hex[2 * i + 1]));
    return true;
}

guint digest_hash_key(gconstpointer digest)
{
    guint hash = 0;
    memcpy(&hash, digest, sizeof hash);
    return hash;
}

gboolean digest_key_equal(gconstpointer a, gconstpointer b)
{
    return digest_equal(a, b);
}
