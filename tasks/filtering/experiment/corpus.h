/* corpus.h: documents labelled by topic, from a directory with one subdirectory per topic. */
#pragma once

#include "tasks/core/settings.h"
#include "tasks/filtering/agents/document_index.h"

/* The vocabulary settings, and the assignment of documents to sources. The task must also declare `seed`. */
extern const ParamSpec corpus_params[];

typedef struct {
    DocumentIndex *document_index;
    GPtrArray *topic_names;  /* one name per topic */
    GArray *document_topics; /* a uint32_t for each document */
} Corpus;

/* Duplicate documents are dropped. */
Corpus *corpus_read(const char *directory, const Settings *settings, GError **err);
void corpus_free(Corpus *corpus);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Corpus, corpus_free)

static inline uint32_t corpus_get_topic(const Corpus *corpus, uint32_t document)
{
    return g_array_index(corpus->document_topics, uint32_t, document);
}
