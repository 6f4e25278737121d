/* document_index.h: an inverted index of the candidate documents for a digest. */
#pragma once

#include "tasks/filtering/agents/keywords.h"
#include "tasks/io/ids.h"

typedef struct {
    uint32_t count;
    Sparse *vectors, *by_term;
    Ids *sources;
    uint32_t *source; /* of each document */
} DocumentIndex;

/* Takes ownership of `vectors`, which has one row per Document. */
DocumentIndex *document_index_new(const GPtrArray *documents, Sparse *vectors);
void document_index_free(DocumentIndex *document_index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DocumentIndex, document_index_free)

/* The dot product of `keywords` with every document. */
double *document_index_compute_scores(const DocumentIndex *document_index, const Keywords *keywords);
