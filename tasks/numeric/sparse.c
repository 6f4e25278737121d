#include "tasks/numeric/sparse.h"

#include <string.h>

Sparse *sparse_new(uint32_t row_count, uint32_t column_count, size_t entry_count)
{
    Sparse *matrix = g_new(Sparse, 1);
    *matrix = (Sparse){.row_count = row_count,
                       .column_count = column_count,
                       .start = g_new0(size_t, (size_t)row_count + 1),
                       .column = g_new(uint32_t, entry_count + 1),
                       .value = g_new(double, entry_count + 1)};
    return matrix;
}

Sparse *sparse_copy(const Sparse *matrix)
{
    size_t entry_count = matrix->start[matrix->row_count];
    Sparse *copy = sparse_new(matrix->row_count, matrix->column_count, entry_count);
    memcpy(copy->start, matrix->start, ((size_t)matrix->row_count + 1) * sizeof *copy->start);
    memcpy(copy->column, matrix->column, entry_count * sizeof *copy->column);
    memcpy(copy->value, matrix->value, entry_count * sizeof *copy->value);
    return copy;
}

void sparse_free(Sparse *matrix)
{
    if (!matrix)
        return;
    g_free(matrix->start);
    g_free(matrix->column);
    g_free(matrix->value);
    g_free(matrix);
}

Sparse *sparse_transpose(const Sparse *matrix)
{
    size_t entry_count = matrix->start[matrix->row_count];
    Sparse *result = sparse_new(matrix->column_count, matrix->row_count, entry_count);
    for (size_t offset = 0; offset < entry_count; offset++)
        result->start[matrix->column[offset] + 1]++;
    for (uint32_t row = 0; row < result->row_count; row++)
        result->start[row + 1] += result->start[row];
    g_autofree size_t *next = g_memdup2(result->start, ((size_t)result->row_count + 1) * sizeof *next);
    for (uint32_t row = 0; row < matrix->row_count; row++) {
        for (size_t offset = matrix->start[row]; offset < matrix->start[row + 1]; offset++) {
            size_t target_offset = next[matrix->column[offset]]++;
            result->column[target_offset] = row;
            result->value[target_offset] = matrix->value[offset];
        }
    }
    return result;
}

size_t sparse_find_lower_bound(const Sparse *matrix, uint32_t row, uint32_t column)
{
    size_t offset = matrix->start[row], length = sparse_get_row_length(matrix, row);
    for (; length > 1; length -= length / 2)
        offset += matrix->column[offset + length / 2 - 1] < column ? length / 2 : 0;
    return offset + (length == 1 && matrix->column[offset] < column);
}

bool sparse_has_entry(const Sparse *matrix, uint32_t row, uint32_t column)
{
    size_t offset = sparse_find_lower_bound(matrix, row, column);
    return offset < matrix->start[row + 1] && matrix->column[offset] == column;
}

uint32_t sparse_find_absent_column(const Sparse *matrix, uint32_t row, uint32_t index)
{
    /* Entry n has columns[n] - n absent columns before it. */
    const uint32_t *columns = matrix->column + matrix->start[row];
    uint32_t preceding_count = 0, length = sparse_get_row_length(matrix, row);
    for (; length > 1; length -= length / 2) {
        uint32_t middle = preceding_count + length / 2;
        preceding_count += length / 2 & -(uint32_t)(columns[middle] - middle <= index);
    }
    return index + preceding_count + (length == 1 && columns[preceding_count] - preceding_count <= index);
}

double *sparse_compute_row_means(const Sparse *matrix)
{
    double *means = g_new(double, matrix->row_count);
    for (uint32_t row = 0; row < matrix->row_count; row++) {
        double sum = 0;
        for (size_t offset = matrix->start[row]; offset < matrix->start[row + 1]; offset++)
            sum += matrix->value[offset];
        means[row] = sum / MAX(sparse_get_row_length(matrix, row), 1);
    }
    return means;
}

double sparse_compute_dense_dot(const Sparse *matrix, uint32_t row, const double *dense)
{
    double sum = 0;
    for (size_t offset = matrix->start[row]; offset < matrix->start[row + 1]; offset++)
        sum += matrix->value[offset] * dense[matrix->column[offset]];
    return sum;
}

RowSums *row_sums_new(uint32_t columns)
{
    RowSums *row = g_new(RowSums, 1);
    *row = (RowSums){g_new0(double, (size_t)columns + 1), g_new(uint32_t, (size_t)columns + 1)};
    return row;
}

void row_sums_free(void *row_sums)
{
    RowSums *row = row_sums;
    g_free(row->sums);
    g_free(row->nonzero_columns);
    g_free(row);
}

void sparse_add_scaled_row(const Sparse *matrix, uint32_t row, double scale, double *sums)
{
    const uint32_t *columns = matrix->column;
    const double *values = matrix->value;
#pragma GCC unroll 4
    for (size_t offset = matrix->start[row], end = matrix->start[row + 1]; offset < end; offset++)
        sums[columns[offset]] += scale * values[offset];
}

void sparse_add_product_row(const Sparse *left, uint32_t row, const Sparse *right, double *sums)
{
    for (size_t offset = left->start[row]; offset < left->start[row + 1]; offset++)
        sparse_add_scaled_row(right, left->column[offset], left->value[offset], sums);
}

uint32_t sparse_list_product_columns(const Sparse *left, uint32_t row, const Sparse *right, uint32_t *columns)
{
    uint32_t count = 0;
    for (size_t offset = left->start[row]; offset < left->start[row + 1]; offset++) {
        uint32_t inner_index = left->column[offset], length = sparse_get_row_length(right, inner_index);
        if (length > right->column_count - count) {
            for (count = 0; count < right->column_count; count++)
                columns[count] = count;
            break;
        }
        memcpy(columns + count, right->column + right->start[inner_index], length * sizeof *columns);
        count += length;
    }
    return count;
}

static Sparse *join_rows(TopK *rows, uint32_t count, uint32_t columns)
{
    size_t entry_count = 0;
    for (uint32_t row = 0; row < count; row++)
        entry_count += rows[row].count;
    Sparse *matrix = sparse_new(count, columns, entry_count);
    size_t offset = 0;
    for (uint32_t row = 0; row < count; row++) {
        for (uint32_t n = 0; n < rows[row].count; n++, offset++) {
            matrix->column[offset] = rows[row].entries[n].id;
            matrix->value[offset] = rows[row].entries[n].score;
        }
        matrix->start[row + 1] = offset;
        g_free(rows[row].entries);
    }
    return matrix;
}

Sparse *sparse_build_top_k(const SparseBuilder *builder)
{
    uint32_t max_row_length = MIN(builder->max_row_length, builder->column_count);
    g_autofree TopK *rows = g_new0(TopK, builder->row_count);
#pragma omp parallel
    {
        void *workspace = builder->workspace_new(builder->context);
        ScoredId *entries = g_new(ScoredId, max_row_length);
#pragma omp for schedule(dynamic, 8)
        for (uint32_t row = 0; row < builder->row_count; row++) {
            TopK top_k = {.entries = entries, .capacity = max_row_length};
            builder->collect_row(builder->context, workspace, row, &top_k);
            rows[row] =
                (TopK){g_memdup2(entries, top_k.count * sizeof *entries), top_k.count, max_row_length};
        }
        g_free(entries);
        builder->workspace_free(workspace);
    }
    return join_rows(rows, builder->row_count, builder->column_count);
}
