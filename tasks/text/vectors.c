#include "tasks/text/vectors.h"

#include <math.h>

static void sum_duplicates(Sparse *sparse)
{
    size_t output_count = 0, i = 0;
    for (uint32_t row = 0; row < sparse->row_count; row++) {
        for (size_t end = sparse->start[row + 1]; i < end;) {
            uint32_t column = sparse->column[i];
            double sum = 0;
            for (; i < end && sparse->column[i] == column; i++)
                sum += sparse->value[i];
            sparse->column[output_count] = column;
            sparse->value[output_count] = sum;
            output_count += sum != 0;
        }
        sparse->start[row + 1] = output_count;
    }
}

Sparse *vectors_from_entries(const SparseEntry *entries, size_t count, uint32_t rows, uint32_t columns)
{
    /* With one row per entry, two transpositions sort the entries by column and then by row. */
    g_autoptr(Sparse) by_entry = sparse_new((uint32_t)count, columns, count);
    for (size_t i = 0, output_count = 0; i < count; i++) {
        by_entry->column[output_count] = entries[i].column;
        by_entry->value[output_count] = entries[i].value;
        by_entry->start[i + 1] = output_count += entries[i].row < rows && entries[i].column < columns;
    }
    g_autoptr(Sparse) by_column = sparse_transpose(by_entry);
    for (size_t i = 0; i < by_column->start[columns]; i++)
        by_column->column[i] = entries[by_column->column[i]].row;
    by_column->column_count = rows;
    Sparse *sparse = sparse_transpose(by_column);
    sum_duplicates(sparse);
    return sparse;
}

Sparse *vectors_multiply_matrices(const Sparse *weights, const Sparse *vectors)
{
    g_autofree double *sums = g_new0(double, (size_t)vectors->column_count + 1);
    g_autofree uint32_t *nonzero_columns = g_new(uint32_t, (size_t)vectors->column_count + 1);
    g_autoptr(Sparse) product = sparse_new(weights->row_count, vectors->column_count, 0);
    for (size_t row = 0, count = 0, capacity = 0; row < weights->row_count; row++) {
        sparse_add_product_row(weights, row, vectors, sums);
        uint32_t column_count = sparse_list_product_columns(weights, row, vectors, nonzero_columns);
        if (count + column_count > capacity) {
            capacity = 2 * (count + column_count);
            product->column = g_renew(uint32_t, product->column, capacity);
            product->value = g_renew(double, product->value, capacity);
        }
        for (uint32_t i = 0; i < column_count; i++) {
            product->column[count] = nonzero_columns[i];
            product->value[count] = sums[nonzero_columns[i]];
            count += sums[nonzero_columns[i]] != 0;
            sums[nonzero_columns[i]] = 0;
        }
        product->start[row + 1] = count;
    }
    g_autoptr(Sparse) by_column = sparse_transpose(product);
    return sparse_transpose(by_column);
}

double vectors_compute_dot_product(const Sparse *a, uint32_t a_row, const Sparse *b, uint32_t b_row)
{
    double sum = 0;
    for (size_t i = a->start[a_row], j = b->start[b_row];
         i < a->start[a_row + 1] && j < b->start[b_row + 1];) {
        uint32_t left = a->column[i], right = b->column[j];
        if (left == right)
            sum += a->value[i] * b->value[j];
        i += left <= right;
        j += right <= left;
    }
    return sum;
}

uint32_t *vectors_count_document_frequencies(const Sparse *sparse)
{
    uint32_t *frequencies = g_new0(uint32_t, (size_t)sparse->column_count + 1);
    for (size_t i = 0; i < sparse->start[sparse->row_count]; i++)
        frequencies[sparse->column[i]]++;
    return frequencies;
}

double *vectors_compute_idf(const Sparse *sparse)
{
    g_autofree uint32_t *frequencies = vectors_count_document_frequencies(sparse);
    double *idf = g_new0(double, (size_t)sparse->column_count + 1);
    for (uint32_t column = 0; column < sparse->column_count; column++)
        idf[column] = log((1.0 + sparse->row_count) / (1.0 + frequencies[column])) + 1;
    return idf;
}

void vectors_scale_columns(Sparse *sparse, const double *factors)
{
    for (size_t i = 0; i < sparse->start[sparse->row_count]; i++)
        sparse->value[i] *= factors[sparse->column[i]];
}

void vectors_normalize_rows(Sparse *sparse)
{
    for (uint32_t row = 0; row < sparse->row_count; row++) {
        double length = sqrt(vectors_compute_dot_product(sparse, row, sparse, row));
        for (size_t i = sparse->start[row]; length > 0 && i < sparse->start[row + 1]; i++)
            sparse->value[i] /= length;
    }
}
