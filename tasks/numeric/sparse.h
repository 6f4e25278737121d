/* sparse.h: sparse matrices in compressed sparse row (CSR) format. */
#pragma once

#include "tasks/numeric/top_k.h"

#include <glib.h>

typedef struct {
    uint32_t row_count, column_count;
    size_t *start; /* rows + 1 offsets */
    uint32_t *column;
    double *value;
} Sparse;

/* Allocates `entry_count` entries, and sets every row offset to 0. */
Sparse *sparse_new(uint32_t row_count, uint32_t column_count, size_t entry_count);
Sparse *sparse_copy(const Sparse *matrix);
void sparse_free(Sparse *matrix);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sparse, sparse_free)

static inline uint32_t sparse_get_row_length(const Sparse *matrix, uint32_t row)
{
    return (uint32_t)(matrix->start[row + 1] - matrix->start[row]);
}

/* Each row of the result is sorted by column. */
Sparse *sparse_transpose(const Sparse *matrix);
/* Returns the offset of the first entry of `row` whose column is at least `column`. `row` must be sorted. */
size_t sparse_find_lower_bound(const Sparse *matrix, uint32_t row, uint32_t column);
bool sparse_has_entry(const Sparse *matrix, uint32_t row, uint32_t column);
/* Returns the `index`th of the columns that the sorted `row` lacks. */
uint32_t sparse_find_absent_column(const Sparse *matrix, uint32_t row, uint32_t index);
/* The mean of each row's entries, 0 for an empty row. */
double *sparse_compute_row_means(const Sparse *matrix);
double sparse_compute_dense_dot(const Sparse *matrix, uint32_t row, const double *dense);

/* Working memory for one thread's rows of a product. */
typedef struct {
    double *sums; /* initially 0 */
    uint32_t *nonzero_columns;
} RowSums;

RowSums *row_sums_new(uint32_t columns);
void row_sums_free(void *row_sums);

/* sums += scale * the row */
void sparse_add_scaled_row(const Sparse *matrix, uint32_t row, double scale, double *sums);
/* Adds one row of left * right to `sums`. */
void sparse_add_product_row(const Sparse *left, uint32_t row, const Sparse *right, double *sums);
/* Writes to `column_count` the columns in which `row` of left * right may be nonzero, and returns their
 * count. The list may contain duplicates, or all columns if that is faster. `column_count` needs
 * right->column_count elements. */
uint32_t sparse_list_product_columns(const Sparse *left, uint32_t row, const Sparse *right,
                                     uint32_t *columns);

/* Builds a matrix in parallel from the top `max_row_length` entries of each row. The rows are unsorted. */
typedef struct {
    uint32_t row_count, column_count, max_row_length;
    const void *context;
    void *(*workspace_new)(const void *context); /* one for each thread */
    GDestroyNotify workspace_free;
    void (*collect_row)(const void *context, void *workspace, uint32_t row, TopK *top_k);
} SparseBuilder;

Sparse *sparse_build_top_k(const SparseBuilder *builder);
