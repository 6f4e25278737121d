/* csv_writer.h: buffered CSV output with quoting. Write errors are deferred until csv_writer_finish(). */
#pragma once

#include "support/error.h"

#include <stdint.h>

typedef struct CsvWriter CsvWriter;

/* `header` is written verbatim, and may be NULL. */
CsvWriter *csv_writer_open(const char *path, const char *header, GError **err);
/* Flushes and closes the file, and reports any failed write. The writer must still be freed. */
bool csv_writer_finish(CsvWriter *writer, GError **err);
void csv_writer_free(CsvWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvWriter, csv_writer_free)

void csv_write_text(CsvWriter *writer, const char *text);
void csv_write_int(CsvWriter *writer, int64_t value);
/* Both write a decimal that round-trips to `value`; NaN is an empty field. */
void csv_write_double(CsvWriter *writer, double value);
void csv_write_float(CsvWriter *writer, float value);
void csv_end_row(CsvWriter *writer);

/* Writes the fields of one row, without ending it. It is called from several threads at once. */
typedef void CsvRowWriter(CsvWriter *writer, size_t row, const void *data);
/* Writes rows 0 to `count` - 1 in order, formatting them in parallel. */
void csv_write_rows(CsvWriter *writer, size_t count, CsvRowWriter *write_row, const void *data);
