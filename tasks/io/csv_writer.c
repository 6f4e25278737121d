#include "tasks/io/csv_writer.h"

#include "support/csv.h"
#include "support/number.h"
#include "tasks/io/output.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { BUFFER_BYTES = 1 << 17, BYTES_PER_BATCH = 1 << 20, MIN_ROW_BYTES = 32 };

struct CsvWriter {
    char *path;
    Fd fd;
    GString *memory_output; /* replaces the file in a per-thread writer */
    int write_errno;        /* errno of the first failed write */
    bool in_row;
    char *next;
    char buffer[BUFFER_BYTES + 2 * NUMBER_BUFFER_BYTES];
};

static void write_bytes(CsvWriter *writer, const char *bytes, size_t size)
{
    if (writer->memory_output)
        g_string_append_len(writer->memory_output, bytes, (gssize)size);
    else if (!writer->write_errno && !fd_write_all(writer->fd, bytes, size))
        writer->write_errno = errno;
}

static void flush_buffer(CsvWriter *writer)
{
    write_bytes(writer, writer->buffer, (size_t)(writer->next - writer->buffer));
    writer->next = writer->buffer;
}

/* Returns the write position of the field, with capacity for NUMBER_BUFFER_BYTES bytes. */
static inline char *start_field(CsvWriter *writer)
{
    if (writer->next >= writer->buffer + BUFFER_BYTES)
        flush_buffer(writer);
    char *next = writer->next;
    *next = ',';
    next += writer->in_row;
    writer->in_row = true;
    return writer->next = next;
}

static void append_bytes(CsvWriter *writer, const char *bytes, size_t size)
{
    if (writer->next - writer->buffer + size > BUFFER_BYTES) {
        flush_buffer(writer);
        write_bytes(writer, bytes, size);
    } else {
        writer->next = mempcpy(writer->next, bytes, size);
    }
}

CsvWriter *csv_writer_open(const char *path, const char *header, GError **err)
{
    Fd fd = output_create(path, err);
    if (fd < 0)
        return NULL;
    CsvWriter *writer = g_new0(CsvWriter, 1);
    writer->path = g_strdup(path);
    writer->fd = fd;
    writer->next = writer->buffer;
    if (header) {
        append_bytes(writer, header, strlen(header));
        if (!g_str_has_suffix(header, "\n"))
            csv_end_row(writer);
    }
    return writer;
}

bool csv_writer_finish(CsvWriter *writer, GError **err)
{
    flush_buffer(writer);
    errno = writer->write_errno;
    if (writer->write_errno)
        return fail_errno(err, "cannot write %s", writer->path);
    return output_close(&writer->fd, writer->path, err);
}

void csv_writer_free(CsvWriter *writer)
{
    if (!writer)
        return;
    fd_clear(&writer->fd);
    g_free(writer->path);
    g_free(writer);
}

void csv_write_text(CsvWriter *writer, const char *text)
{
    char *out = start_field(writer);
    /* Fast path for short ids: only bytes up to ',' can require quoting. */
    size_t length = 0;
    for (; length < NUMBER_BUFFER_BYTES && (unsigned char)text[length] > ','; length++)
        out[length] = text[length];
    if (!text[length]) {
        writer->next += length;
        return;
    }
    g_autoptr(GString) field = g_string_new(NULL);
    csv_append_field(field, text);
    append_bytes(writer, field->str, field->len);
}

void csv_write_int(CsvWriter *writer, int64_t value)
{
    writer->next = number_format_int(start_field(writer), value);
}

void csv_write_double(CsvWriter *writer, double value)
{
    char *out = start_field(writer);
    if (!isnan(value))
        writer->next = number_format_double(out, value);
}

void csv_write_float(CsvWriter *writer, float value)
{
    char *out = start_field(writer);
    if (!isnan(value))
        writer->next = number_format_float(out, value);
}

void csv_end_row(CsvWriter *writer)
{
    if (writer->next >= writer->buffer + BUFFER_BYTES)
        flush_buffer(writer);
    *writer->next++ = '\n';
    writer->in_row = false;
}

void csv_write_rows(CsvWriter *writer, size_t count, CsvRowWriter *write_row, const void *data)
{
    if (count == 0)
        return;
    /* Batches are large, because threads that share a core spin at each ordered section. The length of the
     * first row determines the batch size. */
    flush_buffer(writer);
    write_row(writer, 0, data);
    csv_end_row(writer);
    size_t batch_size = BYTES_PER_BATCH / (size_t)MAX(writer->next - writer->buffer, MIN_ROW_BYTES);
    flush_buffer(writer);
#pragma omp parallel if (count > batch_size)
    {
        g_autofree CsvWriter *thread_writer = g_new0(CsvWriter, 1);
        g_autoptr(GString) memory_output = thread_writer->memory_output = g_string_new(NULL);
        thread_writer->next = thread_writer->buffer;
#pragma omp for ordered schedule(dynamic)
        for (size_t first = 1; first < count; first += batch_size) {
            for (size_t row = first; row < MIN(first + batch_size, count); row++) {
                write_row(thread_writer, row, data);
                csv_end_row(thread_writer);
            }
            flush_buffer(thread_writer);
#pragma omp ordered
            write_bytes(writer, memory_output->str, memory_output->len);
            g_string_truncate(memory_output, 0);
        }
    }
}
