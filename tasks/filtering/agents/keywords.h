/* keywords.h: a weighted keyword vector, which is a sparse matrix of one row (see tasks/text/vectors.h). */
#pragma once

#include "tasks/text/vectors.h"

typedef Sparse Keywords;
#define keywords_free sparse_free
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keywords, sparse_free)

/* Returns an empty vector for up to `capacity` calls of keywords_append(), in ascending term order. */
Keywords *keywords_new(size_t capacity);
void keywords_append(Keywords *keywords, uint32_t term, double weight);
Keywords *keywords_from_row(const Sparse *matrix, uint32_t row);
/* Returns the stored form of a document: the highest-weighted keywords of `row`, with unit length. */
Keywords *keywords_from_document(const Sparse *vectors, uint32_t row);

static inline uint32_t keywords_get_count(const Keywords *keywords)
{
    return sparse_get_row_length(keywords, 0);
}

/* The cosine, when both have unit length. */
static inline double keywords_compute_dot_product(const Keywords *a, const Keywords *b)
{
    return vectors_compute_dot_product(a, 0, b, 0);
}

/* Replaces `*sum` by sum_weight × `*sum` + weight × `other`. */
void keywords_add_scaled(Keywords **sum, double sum_weight, const Keywords *other, double weight);
/* The products of the weights of the terms that both have. */
Keywords *keywords_multiply_elementwise(const Keywords *a, const Keywords *b);
/* Retains the `limit` keywords with the largest absolute weights. */
void keywords_retain_top_k(Keywords *keywords, uint32_t limit);
/* Retains the top `limit` keywords, and scales to unit length. */
void keywords_prune_and_normalize(Keywords *keywords, uint32_t limit);
/* Writes up to `limit` terms to `terms`, by descending weight. Returns their count. */
uint32_t keywords_get_top_terms(const Keywords *keywords, uint32_t limit, ScoredId *terms);
