/* relevance.h: which ratings count as relevant, and their gain in NDCG. */
#pragma once

#include "tasks/core/task.h"
#include "tasks/data/ratings.h"

typedef enum { FEEDBACK_RATINGS, FEEDBACK_COUNTS, FEEDBACK_IMPLICIT } Feedback;

/* With a zeroed struct, every row is relevant and its gain is its rating. */
typedef struct {
    bool has_threshold;
    double threshold;
    bool binary_gain;
    Feedback feedback;
} Relevance;

#define INPUT_RELEVANCE \
    { \
        .name = "relevance", .is_optional = true, \
        .help = "the threshold and gain that `preprocess` chose; the settings override it" \
    }

static inline bool relevance_includes_rating(const Relevance *relevance, double rating)
{
    return !relevance->has_threshold || rating >= relevance->threshold;
}

Feedback feedback_detect(const Ratings *ratings);
/* The top quarter of the scale for FEEDBACK_RATINGS; otherwise every row, with binary gain. */
Relevance relevance_choose(const Ratings *ratings, Feedback feedback);
/* Returns one sentence that states the rule and the fraction of `ratings` that it includes. */
char *relevance_describe(const Relevance *relevance, const Ratings *ratings);

bool relevance_write(const Relevance *relevance, const char *description, const char *path, GError **err);
/* `description` may be NULL; otherwise it receives a new string. */
bool relevance_read(const char *path, Relevance *relevance, char **description, GError **err);
/* Reads the optional input `relevance`, then applies the optional setting `threshold`. */
bool relevance_from_task(const Task *task, Relevance *relevance, GError **err);
/* Fails if no row of `ratings`, read from `path`, is relevant, since every metric would be 0. */
bool relevance_check_threshold_reached(const Relevance *relevance, const Ratings *ratings, const char *path,
                                       GError **err);
