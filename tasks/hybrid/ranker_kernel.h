/* ranker_kernel.h: the vector code of ranker.c. Every array here has the kernel's `stride` numbers, one for
 * each weighting of a tile, in each of its rows, and is aligned to 64 bytes. */
#pragma once

#include "tasks/hybrid/ranker.h"

enum { ROW_BLOCK = 8 };

/* Some users' rows under a tile's weightings, which are scaled so that no score passes 2^30. */
typedef struct {
    const FeatureTable *table;
    const PrunedRows *pruned_rows;
    const float *weights; /* for each column */
    size_t vectors;       /* the number of vectors in use */
    int32_t *scores;      /* for each row, plus ROW_BLOCK rows of padding */
} Tile;

/* One user's part of a tile. A key is a score whose low bits are replaced by the row, counted backwards, so
 * that one integer comparison orders both. */
typedef struct {
    const int32_t *scores;
    size_t vectors, rows, length;
    int32_t row_mask;
    int32_t margin;        /* keys that differ by no more than this may be in the wrong order */
    int32_t *keys;         /* out: for each rank, and for one more */
    int32_t *top;          /* out: the rows of those keys */
    int32_t *is_ambiguous; /* out: one row of masks */
} Selection;

typedef struct {
    size_t lanes, stride;                                      /* in a vector, and in a tile */
    void (*score)(const Tile *tile, size_t first, size_t end); /* indexes into PrunedRows.rows */
    /* Returns true if the order in any lane is ambiguous. */
    bool (*select)(const Selection *selection);
} RankerKernel;

const RankerKernel *ranker_select_kernel(SimdLevel max_level);
