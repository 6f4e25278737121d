/* recommendation_file.h: reads a file of recommendation lists or scores, and sorts each user's rows. */
#pragma once

#include "support/counting_sort.h"
#include "tasks/data/tie_break.h"
#include "tasks/io/table.h"

/* RECOMMENDATION_SCORES requires a score column, and ignores any rank column. */
typedef enum { RECOMMENDATION_LISTS, RECOMMENDATION_SCORES } RecommendationKind;

typedef struct {
    size_t count;
    uint32_t *user, *item;
    double *rank, *score;      /* NULL where the file has no such column */
    Buckets by_user;           /* row indexes for every user in the Ids after reading */
    size_t max_user_row_count; /* maximum over all users */
} RecommendationRows;

/* A zeroed struct detects the format automatically. */
typedef struct {
    const char *score_column, *rank_column; /* a name, a position from 1, or "none" */
    bool is_adjacency;                      /* each row is a user and that user's list */
} RecommendationFormat;

typedef struct {
    int user, item, rank, score; /* -1 if absent */
} RecommendationColumns;

Table *recommendation_file_open_table(const char *path, RecommendationKind kind,
                                      const RecommendationFormat *format, RecommendationColumns *columns,
                                      GError **err);

RecommendationRows *recommendation_file_read(const char *path, RecommendationKind kind, Ids *users,
                                             Ids *items, GError **err);
RecommendationRows *recommendation_file_read_with_format(const char *path, RecommendationKind kind,
                                                         const RecommendationFormat *format, Ids *users,
                                                         Ids *items, GError **err);
void recommendation_rows_free(RecommendationRows *recommendations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecommendationRows, recommendation_rows_free)

typedef struct {
    double rank, score;
    uint64_t tie_break_key;
    uint32_t item, row;
} RankedItem;

/* Writes the rows of `user` to `order`, which needs `max_user_row_count` elements, and returns their count.
 * Sorts by rank, score and tie-break key, or by file order if the file has neither ranks nor scores. */
size_t recommendation_rows_sort_user_items(const RecommendationRows *recommendations, uint32_t user,
                                           const TieBreakKeys *tie_break_keys, RankedItem *order);
