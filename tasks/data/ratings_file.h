/* ratings_file.h: reads ratings with explicit format options, and writes ratings. */
#pragma once

#include "tasks/core/settings.h"
#include "tasks/data/ratings.h"
#include "tasks/data/time_column.h"
#include "tasks/io/column_roles.h"

/* These follow the order of the choices in `ratings_format_params`. */
typedef enum {
    DUPLICATES_LAST,
    DUPLICATES_FIRST,
    DUPLICATES_LATEST,
    DUPLICATES_EARLIEST,
    DUPLICATES_MEAN,
    DUPLICATES_SUM,
    DUPLICATES_MAX,
    DUPLICATES_ERROR,
    DUPLICATES_AUTO, /* ratings_format_from_settings() replaces it */
    DUPLICATES_KEEP  /* not a choice: the caller merges the rows */
} DuplicatePolicy;
typedef enum {
    MISSING_ERROR,
    MISSING_DROP,
    MISSING_MEAN,
    MISSING_USER_MEAN,
    MISSING_ITEM_MEAN
} MissingPolicy;

typedef enum {
    LAYOUT_AUTO,
    LAYOUT_ROWS,
    LAYOUT_ADJACENCY,
    LAYOUT_MATRIX,
    LAYOUT_BARE_MATRIX,
    LAYOUT_JESTER
} RatingsLayout;

enum { RATINGS_MAX_ROWS = INT32_MAX };

/* ratings_read() uses a zeroed struct. */
typedef struct {
    const char *columns[ROLE_COUNT]; /* a name, a 1-based position, "none", or NULL to detect */
    RatingsLayout layout;
    const char *unrated; /* the value of a matrix cell that has no rating, "none", or NULL */
    DuplicatePolicy duplicates;
    MissingPolicy missing_policy;
    DateOrderSetting date_order;
    bool allow_empty; /* accept a header without rows */
} RatingsFormat;

extern const ParamSpec ratings_format_params[];
/* `auto_policy` is what duplicates=auto means in this task. */
RatingsFormat ratings_format_from_settings(const Settings *settings, DuplicatePolicy auto_policy);

typedef struct {
    size_t row_count, duplicate_count, missing_count;
} RatingsCounts;

/* `counts` may be NULL. */
Ratings *ratings_read_with_format(const char *path, const RatingsFormat *format, Ids *users, Ids *items,
                                  RatingsCounts *counts, GError **err);

/* Opens the table, and sets the column of each role; -1 for ratings or times that it lacks. */
Table *ratings_open_table(const char *path, const RatingsFormat *format, int columns[ROLE_COUNT],
                          GError **err);

/* A HeaderPredicate whose data is a RatingsFormat. */
bool ratings_row_is_header(char *const *row, char *const *next, const void *data);
/* Appends the cells of a file in one of the matrix layouts to `ratings`, which is empty. */
bool ratings_read_matrix(const char *path, const RatingsFormat *format, Ratings *ratings, GError **err);

/* Merging applies `policy` and adds to `counts`. A missing rating is NaN. */
bool ratings_merge_duplicates(Ratings *ratings, DuplicatePolicy policy, const char *path,
                              RatingsCounts *counts, GError **err);
void ratings_log_duplicates(const Ratings *ratings, DuplicatePolicy policy, const char *path,
                            size_t duplicate_count);
void ratings_fill_missing(Ratings *ratings, MissingPolicy policy);

/* Writes `count` of the rows, in the order of `row_count`, or of the Ratings if that is NULL. */
bool ratings_write(const Ratings *ratings, const uint32_t *rows, size_t count, const char *path,
                   GError **err);
