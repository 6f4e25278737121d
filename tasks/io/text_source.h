/* text_source.h: reads a text file as a UTF-8 stream, with decompression and decoding. */
#pragma once

#include "tasks/io/line_converter.h"

typedef struct TextSource TextSource;

TextSource *text_source_open(const char *path, GError **err);
void text_source_close(TextSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TextSource, text_source_close)

/* Appends the next block, which contains no NUL, to `text`. Appends nothing only at end of file. */
bool text_source_read_block(TextSource *source, GString *text, GError **err);

/* Makes `source` produce the CSV output of `converter`, and takes ownership of `converter`. Replaces `text`,
 * which must be all input read so far, with the start of that CSV. */
bool text_source_convert_lines(TextSource *source, LineConverter *converter, GString *text, GError **err);

/* Returns the complete decoded file. Fails if it is longer than `max_bytes`. */
char *text_source_read_all(const char *path, size_t max_bytes, GError **err);
