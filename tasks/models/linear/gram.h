/* gram.h: the dense Gram matrix that the linear models start from. */
#pragma once

#include "tasks/models/model.h"
#include "tasks/numeric/simd.h"

/* Fails if `model` cannot allocate `bytes_per_pair` for each pair of `size` `entities` (users or items). */
bool gram_check_memory(uint32_t size, const char *entities, const char *model, size_t bytes_per_pair,
                       GError **err);

/* Adds to `sums` one row of `matrix` times `transposed`, up to and including the diagonal. */
void gram_add_lower_row(const Sparse *matrix, const Sparse *transposed, uint32_t row, double *sums);
