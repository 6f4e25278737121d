/* binary_file.h: a sequence of integers, strings and arrays, after a header with the format's name and
 * version, the file's size and a checksum. Values are little-endian, and each starts at a multiple of 32
 * bytes. */
#pragma once

#include "support/error.h"

#include <stdint.h>

typedef struct {
    const char *name; /* such as "model"; at most 8 bytes */
    uint64_t version;
} BinaryFormat;

typedef struct {
    char signature[16]; /* "xpflow NAME\n" */
    uint64_t version, file_size;
    uint64_t checksum; /* of the bytes after the header */
    uint64_t reserved[3];
} BinaryHeader;

/* Detects accidental changes only. Trailing zeros up to a multiple of 32 bytes do not affect the result. */
uint64_t binary_compute_checksum(const void *data, size_t size);

/* A write error is reported by binary_writer_finish(). */
typedef struct BinaryWriter BinaryWriter;

BinaryWriter *binary_writer_open(const char *path, const BinaryFormat *format, GError **err);
void binary_write_array(BinaryWriter *writer, const void *data, size_t size);
void binary_write_integer(BinaryWriter *writer, uint64_t value);
void binary_write_string(BinaryWriter *writer, const char *text);
bool binary_writer_finish(BinaryWriter *writer, GError **err);
void binary_writer_free(BinaryWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BinaryWriter, binary_writer_free)

/* After the first invalid value, every read fails, and binary_reader_check() reports the value's offset. */
typedef struct BinaryReader BinaryReader;

/* Verifies the header and the checksum. */
BinaryReader *binary_reader_open(const char *path, const BinaryFormat *format, GError **err);
/* Returns `count` elements in the file's mapping, or NULL. */
const void *binary_read_array(BinaryReader *reader, size_t count, size_t element_size);
/* Leaves `target` unchanged on failure. */
bool binary_read_into(BinaryReader *reader, void *target, size_t size);
/* Returns 0 on failure, such as a value above `max`. */
uint64_t binary_read_integer(BinaryReader *reader, uint64_t max);
/* Returns "" on failure. */
const char *binary_read_string(BinaryReader *reader);
/* Invalidates `reader` unless `condition` holds. Returns whether it is still valid. */
bool binary_reader_require(BinaryReader *reader, bool condition);
bool binary_reader_check(const BinaryReader *reader, GError **err);
/* Returns a reference that keeps the results of binary_read_array() valid after binary_reader_free(). */
GMappedFile *binary_reader_ref_mapping(const BinaryReader *reader);
void binary_reader_free(BinaryReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BinaryReader, binary_reader_free)
