/* feature_table.h: (user, item) rows with a rating, a novelty and the features that a hybrid weighs. */
#pragma once

#include "tasks/data/ratings.h"

enum { MAX_FEATURES = 4096 };

/* Rows are grouped by user, and users are in id order. A user's rows are sorted by a hash of the two ids, and
 * score ties are broken by row order, so ties are independent of ratings and of file order. */
typedef struct {
    size_t row_count, feature_count;
    char **names;    /* of the `feature_count` features */
    float *features; /* row-major */
    float *rating;
    float *novelty; /* NaN where the file had none; see feature_table_compute_novelty() */
    uint32_t *item;
    bool has_ratings; /* false if the file had no ratings, which are then 0 */

    uint32_t group_count;
    uint32_t *user; /* of each group */
    size_t *start;  /* groups + 1 offsets */
    /* The number of leading rows of each group that can be recommended. The rest have no features: they are
     * held-out items that no model proposed, and count only towards the ideal list. */
    uint32_t *ranked_count;

    Ids *users, *items;
    uint32_t *row_user; /* NULL once the rows are sorted */
    size_t capacity;
} FeatureTable;

/* Reads a CSV table, or RecSysExp's NAME.skl with `keys_path` (NULL for NAME.keys beside it). */
FeatureTable *feature_table_read(const char *path, const char *keys_path, GError **err);
bool feature_table_write(const FeatureTable *table, const char *path, GError **err);
void feature_table_free(FeatureTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FeatureTable, feature_table_free)

/* To build a table: set the feature names, append rows, then sort them. */
FeatureTable *feature_table_new(void);
void feature_table_set_names(FeatureTable *table, const GPtrArray *names);
/* Returns the row's features, to be filled in. A NaN in the first says that the row has none. */
float *feature_table_append_row(FeatureTable *table, uint32_t user, uint32_t item, double rating,
                                double novelty);
/* Appends the rows of `other`, which is unsorted and has the same features and its own Ids. */
void feature_table_append_table(FeatureTable *table, const FeatureTable *other);
/* Groups and orders the rows. A repeated pair keeps its last row; returns the number dropped. */
size_t feature_table_sort_rows(FeatureTable *table);

/* Sets each row's novelty to 1 - (its item's raters) / (users), counted in `train`, which shares the table's
 * Ids, or else in the table itself. */
void feature_table_compute_novelty(FeatureTable *table, const Ratings *train);

static inline const float *feature_table_get_row(const FeatureTable *table, size_t row)
{
    return table->features + row * table->feature_count;
}

/* The weighted sum of a row's features, which defines the order of every list. */
double feature_table_score_row(const FeatureTable *table, size_t row, const double *weights);

/* Specs shared by `optimize` and `predict`. */
#define INPUT_KEYS \
    { \
        .name = "keys", .is_optional = true, \
        .help = "for a .skl table, its .keys file (default: the one beside it)" \
    }
#define PARAM_HYBRID_TOP_N \
    { \
        .name = "top_n", .type = PARAM_INT, .default_value = "5", .min = 1, .max = 1e9, \
        .help = "length of each list" \
    }
