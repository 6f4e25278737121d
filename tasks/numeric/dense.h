/* dense.h: dense matrices on BLAS and LAPACK. The library's summation order depends on its thread count, so
 * it is always called single-threaded, on tiles of a fixed size. */
#pragma once

#include "support/error.h"

/* Fails if `bytes` exceeds the memory limit of the process. The error names `description` and both sizes. */
bool dense_check_memory(double bytes, const char *description, GError **err);
/* Allocates zeroed, aligned memory for a large matrix, on huge pages if they are available. */
void *dense_new(size_t bytes);
/* Releases all but the first `new_bytes`. */
void dense_shrink(void *matrix, size_t bytes, size_t new_bytes);
void dense_free(void *matrix, size_t bytes);

/* Inverts a symmetric row-major matrix in place, accessing only its lower triangle. Returns false if `matrix`
 * is not positive definite. */
bool dense_invert_symmetric(double *matrix, size_t size);

/* A row-major matrix of floats, whose rows are `stride` apart, or its transpose. */
typedef struct {
    float *data;
    size_t row_count, column_count, stride;
    bool is_transposed;
} DenseView;

/* Sets or adds `left` times `right` to `product`, which is not transposed. May be called in a parallel
 * region. */
void dense_multiply(DenseView left, DenseView right, bool accumulates, DenseView product);

/* The next two functions use row-major matrices with a row stride of `stride` floats. */

/* Replaces the columns with an orthonormal basis of their span. Requires `rows` >= `columns`. */
bool dense_orthonormalise_columns(float *matrix, size_t rows, size_t columns, size_t stride);
/* Given an orthonormal `basis` and its `image` under a symmetric matrix, rotates the basis in place into
 * estimates of that matrix's eigenvectors, the largest eigenvalue's last (Rayleigh-Ritz). */
bool dense_rotate_to_eigenvectors(float *basis, const float *image, size_t rows, size_t columns,
                                  size_t stride);
