/* method.h: the document selection methods that the simulation compares. */
#pragma once

#include "tasks/filtering/agents/auction.h"

/* One reader's learner. Its examples are Keywords. */
typedef struct {
    Variant variant;
    void *(*create_learner)(const Settings *settings, const GPtrArray *examples, uint64_t seed);
    /* Returns SelectedDocuments, and sets `is_shown` for them. */
    GArray *(*select_documents)(void *learner, const DocumentIndex *document_index, bool *is_shown,
                                uint32_t size, Rng *rng);
    void (*apply_feedback)(void *learner, const Feedback *feedback,
                           size_t count); /* NULL for a non-adaptive method */
    GDestroyNotify free_learner;
} FilteringMethod;

extern const Variant *const filtering_methods[];
