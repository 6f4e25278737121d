/* item_columns.h: reads an item file and classifies its columns. */
#pragma once

#include "tasks/data/item_features.h"
#include "tasks/io/table.h"

typedef enum {
    COLUMN_UNUSED,
    COLUMN_TEXT,
    COLUMN_CATEGORIES, /* separated by |, commas or semicolons */
    COLUMN_TOKENS,     /* categories separated by spaces, as RecBole writes them */
    COLUMN_FLAG,       /* 1 if the item is in the category that the column is named for */
    COLUMN_FEATURE,    /* the names in an (item, feature, value) file */
} ColumnKind;

/* A complete item file. Classifying a column needs all its values, since a flag may be 0 for thousands of
 * rows. */
typedef struct {
    size_t row_count, width;
    size_t id_column;
    char **names;
    ColumnKind *kinds;
    GPtrArray *cells; /* row-major; "" for a missing value */
    GArray *values;   /* a double for each row of an (item, feature, value) file; otherwise NULL */
    GStringChunk *pool;
} ItemColumns;

ItemColumns *item_columns_read(const char *path, const ItemOptions *options, GError **err);
void item_columns_free(ItemColumns *columns);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ItemColumns, item_columns_free)

static inline const char *item_columns_get_cell(const ItemColumns *columns, size_t row, size_t column)
{
    return columns->cells->pdata[row * columns->width + column];
}

/* For a cell of a COLUMN_FLAG. */
bool item_flag_is_set(const char *text);
