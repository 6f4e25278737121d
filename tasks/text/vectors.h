/* vectors.h: documents as the rows of a sparse term matrix, and their weighting. Each row is sorted by
 * column, and stores no zeros. */
#pragma once

#include "tasks/numeric/sparse.h"

typedef struct {
    uint32_t row, column;
    double value;
} SparseEntry;

/* Builds a matrix from unordered `entries`. Duplicates are summed; out-of-range entries are ignored. */
Sparse *vectors_from_entries(const SparseEntry *entries, size_t count, uint32_t rows, uint32_t columns);
/* The matrix product: each row of `weights` gives a weighted sum of the rows of `vectors`. */
Sparse *vectors_multiply_matrices(const Sparse *weights, const Sparse *vectors);

double vectors_compute_dot_product(const Sparse *a, uint32_t a_row, const Sparse *b, uint32_t b_row);
/* Returns, for each column, the count of rows with a nonzero value. */
uint32_t *vectors_count_document_frequencies(const Sparse *sparse);
/* For each column, ln((1 + rows) / (1 + frequency)) + 1, as in scikit-learn. */
double *vectors_compute_idf(const Sparse *sparse);
void vectors_scale_columns(Sparse *sparse, const double *factors);
/* Scales each non-empty row to a Euclidean norm of 1. */
void vectors_normalize_rows(Sparse *sparse);
