/* file_signature.h: detects unsupported file formats by signature, and rejects them with an error that names
 * the format. */
#pragma once

#include "support/error.h"

/* `bytes` is the NUL-terminated start of the file. The error states how to convert the file. */
bool file_signature_check_bytes(const char *path, const char *bytes, size_t size, GError **err);
/* Rejects text formats that are not tables, in the same way. */
bool file_signature_check_table(const char *path, const char *text, GError **err);
