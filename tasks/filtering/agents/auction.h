/* auction.h: the agents bid for the slots in a digest. */
#pragma once

#include "tasks/filtering/agents/document_index.h"
#include "tasks/filtering/agents/ecosystem.h"

typedef struct {
    uint32_t document;
    const Agent *agent; /* the highest bidder; NULL for an exploration document */
    Proposers proposers;
} SelectedDocument;

/* Returns up to `size` SelectedDocuments for which `is_shown` is false, and sets it for them. */
GArray *auction_run(const Ecosystem *ecosystem, const DocumentIndex *document_index, bool *is_shown,
                    uint32_t size, Rng *rng);
