/* ratings.h: reads (user, item, rating) rows, and operates on them in memory. */
#pragma once

#include "tasks/io/ids.h"

/* Rows in file order. Files that are read with the same Ids share their indexes, so if the training file is
 * read first, an index of at least its `user_count` or `item_count` is a cold user or item. */
typedef struct {
    size_t count;
    uint32_t *user, *item;
    double *rating;                  /* all 1 where the file has no ratings */
    int64_t *time;                   /* seconds since 1970; NULL if the file has none, or only zeros */
    bool is_implicit;                /* the file has no rating column */
    uint32_t user_count, item_count; /* sizes of the Ids when the file had been read */
    Ids *users, *items;              /* borrowed */
    bool is_declared_counts;         /* the rating column has a name such as "plays", or rows were summed */
} Ratings;

/* Reads a ratings file or a file of (user, item) pairs. A file without rows is an error. A duplicate pair
 * retains its last rating, and the duplicate count is logged. */
Ratings *ratings_read(const char *path, Ids *users, Ids *items, GError **err);
/* Reads only the users and items, so that ratings can neither leak nor cause a parse error. */
Ratings *ratings_read_pairs(const char *path, Ids *users, Ids *items, GError **err);
void ratings_free(Ratings *ratings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ratings, ratings_free)

/* Removes the rows for which `is_retained` is false, preserving the order of the others. */
void ratings_retain_rows(Ratings *ratings, const bool *is_retained);
/* Returns a copy of `count` of the rows, in the order of `rows`. */
Ratings *ratings_select_rows(const Ratings *ratings, const uint32_t *rows, size_t count);

typedef struct {
    double min, max;
} RatingRange;

RatingRange ratings_get_range(const Ratings *ratings);
/* For each row of `queries`, returns the row of `ratings` with the same pair, or ID_NONE. Both share Ids. */
uint32_t *ratings_find_pairs(const Ratings *ratings, const Ratings *queries);

/* Returns the row indexes sorted by user, then item, in the order of ids_compute_ranks(). */
uint32_t *ratings_list_sorted_rows(const Ratings *ratings);
/* Sorts `rows` by rating. The sort is stable. */
void ratings_sort_by_value(const Ratings *ratings, uint32_t *rows, size_t count);
/* Returns the indexes 0 to ratings->count - 1. */
uint32_t *ratings_list_all_rows(const Ratings *ratings);

/* Fails if `other`, read after `train` from `path`, has no user or no item in common with it. */
bool ratings_check_overlap(const Ratings *train, const Ratings *other, const char *path, GError **err);

/* Rows grouped by user or by item, in file order within each group. */
typedef struct {
    uint32_t group_count;
    size_t *start;   /* group_count + 1 offsets */
    uint32_t *other; /* the item in a user's group, and the user in an item's */
    double *rating;
    uint32_t *row; /* index in the Ratings */
} RatingGroups;

RatingGroups *ratings_group_by_user(const Ratings *ratings);
RatingGroups *ratings_group_by_item(const Ratings *ratings);
void rating_groups_free(RatingGroups *rating_groups);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RatingGroups, rating_groups_free)
