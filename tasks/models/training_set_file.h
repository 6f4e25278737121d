/* training_set_file.h: training sets and sparse matrices in a model file. */
#pragma once

#include "tasks/io/binary_file.h"
#include "tasks/models/training_set.h"

void sparse_save(const Sparse *matrix, BinaryWriter *writer);
/* Returns NULL, and invalidates `reader`, unless the matrix is well-formed and has these dimensions. */
Sparse *sparse_load(BinaryReader *reader, uint32_t row_count, uint32_t column_count);

/* Omits the timestamps, which only fitting uses. */
void training_set_save(const TrainingSet *training, BinaryWriter *writer);
TrainingSet *training_set_load(BinaryReader *reader);
