#include "tasks/filtering/agents/keywords.h"

#include <math.h>

enum { MAX_DOCUMENT_KEYWORDS = 150 };

Keywords *keywords_new(size_t capacity)
{
    return sparse_new(1, UINT32_MAX, capacity);
}

void keywords_append(Keywords *keywords, uint32_t term, double weight)
{
    if (weight == 0)
        return;
    keywords->column[keywords->start[1]] = term;
    keywords->value[keywords->start[1]++] = weight;
}

Keywords *keywords_from_row(const Sparse *matrix, uint32_t row)
{
    Keywords *keywords = keywords_new(sparse_get_row_length(matrix, row));
    for (size_t i = matrix->start[row]; i < matrix->start[row + 1]; i++)
        keywords_append(keywords, matrix->column[i], matrix->value[i]);
    return keywords;
}

Keywords *keywords_from_document(const Sparse *vectors, uint32_t row)
{
    Keywords *keywords = keywords_from_row(vectors, row);
    keywords_prune_and_normalize(keywords, MAX_DOCUMENT_KEYWORDS);
    return keywords;
}

void keywords_add_scaled(Keywords **sum, double sum_weight, const Keywords *other, double weight)
{
    g_autoptr(Keywords) old = *sum;
    uint32_t old_count = keywords_get_count(old), other_count = keywords_get_count(other);
    *sum = keywords_new((size_t)old_count + other_count);
    for (uint32_t i = 0, j = 0; i < old_count || j < other_count;) {
        uint32_t left = i < old_count ? old->column[i] : UINT32_MAX;
        uint32_t right = j < other_count ? other->column[j] : UINT32_MAX;
        double sum_term = left <= right ? sum_weight * old->value[i++] : 0;
        double other_term = right <= left ? weight * other->value[j++] : 0;
        keywords_append(*sum, MIN(left, right), sum_term + other_term);
    }
}

Keywords *keywords_multiply_elementwise(const Keywords *a, const Keywords *b)
{
    Keywords *shared = keywords_new(keywords_get_count(a));
    for (uint32_t i = 0; i < keywords_get_count(a); i++)
        if (sparse_has_entry(b, 0, a->column[i]))
            keywords_append(shared, a->column[i],
                            a->value[i] * b->value[sparse_find_lower_bound(b, 0, a->column[i])]);
    return shared;
}

void keywords_retain_top_k(Keywords *keywords, uint32_t limit)
{
    uint32_t count = keywords_get_count(keywords);
    if (count <= limit)
        return;
    g_autofree ScoredId *entries = g_new(ScoredId, limit);
    TopK top_k = {entries, 0, limit};
    for (uint32_t i = 0; i < count; i++)
        top_k_add_candidate(&top_k, fabs(keywords->value[i]), i);
    ScoredId last = entries[0];
    keywords->start[1] = 0;
    for (uint32_t i = 0; i < count; i++) {
        double magnitude = fabs(keywords->value[i]);
        if (magnitude > last.score || (magnitude == last.score && i <= last.id))
            keywords_append(keywords, keywords->column[i], keywords->value[i]);
    }
}

void keywords_prune_and_normalize(Keywords *keywords, uint32_t limit)
{
    keywords_retain_top_k(keywords, limit);
    vectors_normalize_rows(keywords);
}

uint32_t keywords_get_top_terms(const Keywords *keywords, uint32_t limit, ScoredId *terms)
{
    TopK top_k = {terms, 0, limit};
    for (uint32_t i = 0; i < keywords_get_count(keywords); i++)
        top_k_add_candidate(&top_k, keywords->value[i], keywords->column[i]);
    top_k_sort(&top_k);
    return top_k.count;
}
