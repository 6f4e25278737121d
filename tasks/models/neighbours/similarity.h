/* similarity.h: the similarity of one row of a rating matrix to each other row. Rows are computed one at a
 * time, so memory is linear in the number of rows. */
#pragma once

#include "tasks/numeric/sparse.h"

typedef enum {
    SIMILARITY_KIND_MSD,           /* 1 / (1 + mean squared difference), over shared columns */
    SIMILARITY_KIND_SHARED_COSINE, /* over shared columns */
    SIMILARITY_KIND_PEARSON,       /* over shared columns */
    SIMILARITY_KIND_RESIDUAL,    /* the shared cosine, with one less shared column counted in the shrinkage */
    SIMILARITY_KIND_COSINE,      /* of complete rows */
    SIMILARITY_KIND_CORRELATION, /* Pearson's, of complete rows with 0 for missing values */
    SIMILARITY_KIND_JACCARD,
} SimilarityKind;

typedef struct {
    const Sparse *rows, *columns; /* one matrix, and its transpose */
    SimilarityKind kind;
    double shrink; /* a similarity from n shared columns is multiplied by n / (n + shrink) */
    uint32_t min_shared;
} Similarity;

/* One row's positive similarities to the other rows. */
typedef struct {
    double *values; /* for every row; 0 where not positive */
    uint32_t count;
    uint32_t *positive_rows;
} SimilarityRow;

/* Working memory for one thread. Release it with similarity_row_free(). */
SimilarityRow *similarity_row_new(const Similarity *similarity);
void similarity_row_free(SimilarityRow *similarity_row);
void similarity_row_compute(SimilarityRow *similarity_row, uint32_t row);

/* For each row, its `count` most similar rows. */
Sparse *similarity_find_nearest_rows(const Similarity *similarity, uint32_t count);
