/* decompress.h: the bytes of a file that may be compressed (gz, bz2, xz, zst) or in an archive (zip, tar). */
#pragma once

#include "support/error.h"

#include <sys/types.h>

/* After the first RATIO_EXEMPT_BYTES of output, the compression ratio is limited to MAX_COMPRESSION_RATIO. */
enum { MAX_COMPRESSION_RATIO = 250, RATIO_EXEMPT_BYTES = 64 << 20 };

typedef struct ArchiveReader ArchiveReader;

/* `member` is a path in the archive, or a suffix of it; if NULL, the archive must contain one file. `name`
 * identifies the file in errors. */
ArchiveReader *archive_reader_open(const char *path, const char *name, const char *member, GError **err);
void archive_reader_close(ArchiveReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveReader, archive_reader_close)

/* Fills `buffer` unless the file ends first. Returns the count of bytes, or -1. */
ssize_t archive_reader_read(ArchiveReader *reader, char *buffer, size_t size, GError **err);
