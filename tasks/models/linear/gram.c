#include "tasks/models/linear/gram.h"

#include "tasks/numeric/dense.h"

bool gram_check_memory(uint32_t size, const char *entities, const char *model, size_t bytes_per_pair,
                       GError **err)
{
    g_autofree char *description = g_strdup_printf("'%s' on %u %s", model, size, entities);
    return dense_check_memory((double)size * size * (double)bytes_per_pair, description, err) ||
           fail_with_context(
               err,
               "drop rare %s with `preprocess` (core), or use a model that stores no matrix of all "
               "pairs of %s, such as rp3beta, item-knn or implicit-als",
               entities, entities);
}

void gram_add_lower_row(const Sparse *matrix, const Sparse *transposed, uint32_t row, double *sums)
{
    const uint32_t *columns = transposed->column;
    const double *values = transposed->value;
    for (size_t offset = matrix->start[row]; offset < matrix->start[row + 1]; offset++) {
        double rating = matrix->value[offset];
        if (offset + 2 < matrix->start[row + 1]) {
            __builtin_prefetch(&columns[transposed->start[matrix->column[offset + 2]]]);
            __builtin_prefetch(&values[transposed->start[matrix->column[offset + 2]]]);
        }
        /* Each row of `transposed` is sorted and contains `row`, which ends the loop. */
        for (size_t index = transposed->start[matrix->column[offset]]; columns[index] < row; index++)
            sums[columns[index]] += rating * values[index];
        sums[row] += rating * rating;
    }
}
