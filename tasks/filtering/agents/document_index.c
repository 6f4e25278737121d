#include "tasks/filtering/agents/document_index.h"

#include "tasks/filtering/documents/document.h"

#include <string.h>

DocumentIndex *document_index_new(const GPtrArray *documents, Sparse *vectors)
{
    DocumentIndex *document_index = g_new(DocumentIndex, 1);
    *document_index = (DocumentIndex){documents->len, vectors, sparse_transpose(vectors), ids_new(),
                                      g_new(uint32_t, documents->len)};
    for (guint i = 0; i < documents->len; i++) {
        const char *source = ((const Document *)documents->pdata[i])->source;
        document_index->source[i] = ids_intern(document_index->sources, source, strlen(source));
    }
    return document_index;
}

void document_index_free(DocumentIndex *document_index)
{
    if (!document_index)
        return;
    sparse_free(document_index->vectors);
    sparse_free(document_index->by_term);
    ids_free(document_index->sources);
    g_free(document_index->source);
    g_free(document_index);
}

double *document_index_compute_scores(const DocumentIndex *document_index, const Keywords *keywords)
{
    double *scores = g_new0(double, (size_t)document_index->count + 1);
    sparse_add_product_row(keywords, 0, document_index->by_term, scores);
    return scores;
}
