/* parallel_reader.h: parses a table in parallel chunks, with the same result and error as a sequential read.
 */
#pragma once

#include "tasks/io/table.h"

typedef struct {
    /* Parses the rows of `chunk`. Called concurrently. Returns NULL on error. */
    void *(*parse_chunk)(Table *chunk, const void *data, GError **err);
    /* Merges one `parsed` result into `data`. Called serially, in file order. */
    void (*merge_result)(const void *parsed, void *data);
    GDestroyNotify free_result;
} ChunkParser;

bool parallel_reader_read_table(Table *table, const ChunkParser *parser, void *data, GError **err);
