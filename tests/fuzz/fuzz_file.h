/* fuzz_file.h: a fuzzer's bytes as a file, for readers that take a path. */
#pragma once

#include "support/files.h"

#include <stdint.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The path lasts until `*fd` is closed. */
static inline char *write_fuzz_file(const uint8_t *data, size_t size, Fd *fd)
{
    *fd = memfd_create("fuzz", MFD_CLOEXEC);
    bool written = *fd >= 0 && fd_write_all(*fd, data, size);
    g_assert(written);
    return g_strdup_printf("/proc/self/fd/%d", *fd);
}
