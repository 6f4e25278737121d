#include "tasks/io/text_source.h"

#include "support/csv_row.h"
#include "tasks/core/text_decoder.h"
#include "tasks/io/decompress.h"
#include "tasks/io/file_signature.h"

#include <string.h>

enum { BLOCK_BYTES = 1 << 17 };

struct TextSource {
    char *path;
    ArchiveReader *archive_reader;
    TextDecoder *decoder;
    bool has_started;
    LineConverter *line_converter;
    GString *unconverted; /* input that `line_converter` has not processed yet */
    size_t line_count;
};

TextSource *text_source_open(const char *path, GError **err)
{
    ArchiveReader *archive_reader = archive_reader_open(path, path, NULL, err);
    if (!archive_reader)
        return NULL;
    TextSource *source = g_new0(TextSource, 1);
    source->path = g_strdup(path);
    source->archive_reader = archive_reader;
    source->decoder = text_decoder_new(path, NULL);
    return source;
}

void text_source_close(TextSource *source)
{
    if (!source)
        return;
    text_decoder_free(source->decoder);
    if (source->line_converter) {
        if (source->line_converter->clear)
            source->line_converter->clear(source->line_converter);
        g_free(source->line_converter->header);
        g_free(source->line_converter);
        g_string_free(source->unconverted, TRUE);
    }
    archive_reader_close(source->archive_reader);
    g_free(source->path);
    g_free(source);
}

static bool read_block(TextSource *source, GString *text, GError **err)
{
    size_t start = text->len;
    g_string_set_size(text, start + BLOCK_BYTES);
    ssize_t size = archive_reader_read(source->archive_reader, text->str + start, BLOCK_BYTES, err);
    if (size < 0)
        return false;
    g_string_truncate(text, start + (size_t)size);
    if (!source->has_started &&
        !file_signature_check_bytes(source->path, text->str + start, (size_t)size, err))
        return false;
    source->has_started = true;
    return text_decoder_decode_block(source->decoder, text, start, size < BLOCK_BYTES, err);
}

/* Converts the complete lines of `unconverted`, and also the final partial line if `is_last` is true. */
static bool convert_lines(TextSource *source, bool is_last, GString *csv, GError **err)
{
    char *line = source->unconverted->str;
    while (*line) {
        char *end = line + strcspn(line, "\r\n");
        if (!is_last && (!end[0] || !end[1]))
            break;
        char *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        *end = '\0';
        source->line_count++;
        if (!source->line_converter->convert_line(source->line_converter, line, csv, err)) {
            g_prefix_error(err, "%s:%zu: ", source->path, source->line_count);
            return false;
        }
        line = next;
    }
    g_string_erase(source->unconverted, 0, line - source->unconverted->str);
    return source->unconverted->len <= ROW_MAX_BYTES ||
           fail(err, "%s:%zu: the line is longer than the limit of %d MiB", source->path,
                source->line_count + 1, ROW_MAX_BYTES >> 20);
}

bool text_source_read_block(TextSource *source, GString *text, GError **err)
{
    if (!source->line_converter)
        return read_block(source, text, err);
    bool is_last = false;
    for (size_t old_length = text->len; text->len == old_length && !is_last;) {
        size_t unconverted_length = source->unconverted->len;
        if (!read_block(source, source->unconverted, err))
            return false;
        is_last = source->unconverted->len == unconverted_length;
        if (!convert_lines(source, is_last, text, err))
            return false;
    }
    return true;
}

bool text_source_convert_lines(TextSource *source, LineConverter *converter, GString *text, GError **err)
{
    source->line_converter = converter;
    source->unconverted = g_string_new_len(text->str, (gssize)text->len);
    g_string_append_c(g_string_assign(text, converter->header), '\n');
    return text_source_read_block(source, text, err);
}

char *text_source_read_all(const char *path, size_t max_bytes, GError **err)
{
    g_autoptr(TextSource) source = text_source_open(path, err);
    if (!source)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t old_length = G_MAXSIZE; text->len != old_length;) {
        old_length = text->len;
        if (!text_source_read_block(source, text, err))
            return NULL;
        if (text->len > max_bytes) {
            error_set(err, ERROR_INPUT, "%s is longer than the limit of %zu bytes", path, max_bytes);
            return NULL;
        }
    }
    return g_strndup(text->str, text->len);
}
