#include "tasks/numeric/dense.h"

#include <cblas.h>
#include <lapacke.h>
#include <omp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { TILE_SIZE = 128, STRIP_HEIGHT = 3 * TILE_SIZE };

static double get_memory_limit(void)
{
    double limit = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    struct rlimit address_space;
    if (getrlimit(RLIMIT_AS, &address_space) == 0)
        limit = MIN(limit, (double)address_space.rlim_cur);
    g_autofree char *cgroup_limit = NULL;
    if (g_file_get_contents("/sys/fs/cgroup/memory.max", &cgroup_limit, NULL, NULL) &&
        g_ascii_isdigit(*cgroup_limit))
        limit = MIN(limit, g_ascii_strtod(cgroup_limit, NULL));
    return limit;
}

bool dense_check_memory(double bytes, const char *description, GError **err)
{
    double limit = get_memory_limit();
    return bytes <= limit || fail(err, "%s would need %.1f GB of memory, and there is %.1f GB", description,
                                  bytes / 1e9, limit / 1e9);
}

void *dense_new(size_t bytes)
{
    void *matrix = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (matrix == MAP_FAILED)
        g_error("cannot allocate %zu bytes", bytes);
    madvise(matrix, bytes, MADV_HUGEPAGE);
    return matrix;
}

void dense_shrink(void *matrix, size_t bytes, size_t new_bytes)
{
    mremap(matrix, bytes, new_bytes, 0);
}

void dense_free(void *matrix, size_t bytes)
{
    if (matrix)
        munmap(matrix, bytes);
}

/* OpenBLAS's pthread build has its own thread count, and its OpenMP build uses OpenMP's, except inside a
 * parallel region. Sets both to 1, and returns the previous OpenMP count for the caller to restore. */
static int disable_blas_threads(void)
{
    int thread_count = omp_get_max_threads();
    openblas_set_num_threads(1);
    omp_set_num_threads(1);
    return thread_count;
}

/* One step of the sweep operator (Goodnight, 1979), on `width` rows and columns from `first`. */
typedef struct {
    double *matrix;
    size_t size, first, width;
    double *pivot;                /* the inverse of the diagonal tile */
    double *panel, *scaled_panel; /* the swept columns; `panel` times `pivot` */
} Sweep;

static double *get_lower_cell(const Sweep *sweep, size_t row, size_t column)
{
    return &sweep->matrix[MAX(row, column) * sweep->size + MIN(row, column)];
}

/* Copies rows of the swept columns from the matrix to `panel`, or from `scaled_panel` to the matrix. */
static void copy_panel(const Sweep *sweep, size_t top, size_t height, bool is_to_matrix)
{
    enum { CHUNK_LENGTH = 8 }; /* a cache line, as rows above the pivot are stored transposed */
    double *panel = is_to_matrix ? sweep->scaled_panel : sweep->panel;
    size_t row_step = top < sweep->first ? 1 : sweep->size,
           column_step = top < sweep->first ? sweep->size : 1;
    double *cells = get_lower_cell(sweep, top, sweep->first);
    for (size_t left = 0; left < sweep->width; left += CHUNK_LENGTH) {
        size_t right = MIN(left + CHUNK_LENGTH, sweep->width);
        for (size_t row = 0; row < height; row++) {
            double *panel_row = panel + (top + row) * TILE_SIZE, *matrix_row = cells + row * row_step;
            for (size_t k = left; is_to_matrix && k < right; k++)
                matrix_row[k * column_step] = panel_row[k];
            for (size_t k = left; !is_to_matrix && k < right; k++)
                panel_row[k] = matrix_row[k * column_step];
        }
    }
}

static bool invert_pivot(const Sweep *sweep)
{
    copy_panel(sweep, sweep->first, sweep->width, false);
    memcpy(sweep->pivot, sweep->panel + sweep->first * TILE_SIZE, sweep->width * TILE_SIZE * sizeof(double));
    if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', sweep->width, sweep->pivot, TILE_SIZE) != 0 ||
        LAPACKE_dpotri_work(LAPACK_COL_MAJOR, 'U', sweep->width, sweep->pivot, TILE_SIZE) != 0)
        return false;
    for (size_t row = 0; row < sweep->width; row++)
        for (size_t k = 0; k <= row; k++)
            *get_lower_cell(sweep, sweep->first + row, sweep->first + k) = -sweep->pivot[row * TILE_SIZE + k];
    return true;
}

/* Updates the block of rows `top` to `bottom` and columns `left` to `right`, but for the swept rows and
 * columns. */
static void subtract_product(const Sweep *sweep, size_t top, size_t bottom, size_t left, size_t right)
{
    size_t first = sweep->first, end = first + sweep->width;
    const size_t rows[2][2] = {{top, MIN(bottom, first)}, {MAX(top, end), bottom}},
                 columns[2][2] = {{left, MIN(right, first)}, {MAX(left, end), right}};
    for (size_t part = 0; part < 4; part++) {
        const size_t *row = rows[part / 2], *column = columns[part % 2];
        if (row[0] < row[1] && column[0] < column[1])
            cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, row[1] - row[0], column[1] - column[0],
                        sweep->width, -1, sweep->scaled_panel + row[0] * TILE_SIZE, TILE_SIZE,
                        sweep->panel + column[0] * TILE_SIZE, TILE_SIZE, 1,
                        sweep->matrix + row[0] * sweep->size + column[0], sweep->size);
    }
}

/* A strip is several tiles high, because BLAS repacks the whole panel for each product. */
static void sweep_strip(const Sweep *sweep, size_t top, size_t bottom)
{
    cblas_dsymm(CblasRowMajor, CblasRight, CblasLower, bottom - top, sweep->width, 1, sweep->pivot, TILE_SIZE,
                sweep->panel + top * TILE_SIZE, TILE_SIZE, 0, sweep->scaled_panel + top * TILE_SIZE,
                TILE_SIZE);
    subtract_product(sweep, top, bottom, 0, top);
    for (size_t row = top; row < bottom; row += TILE_SIZE / 2) {
        size_t end = MIN(row + TILE_SIZE / 2, bottom);
        subtract_product(sweep, row, end, top, end);
    }
    for (size_t row = top; row < bottom; row += TILE_SIZE)
        if (row != sweep->first)
            copy_panel(sweep, row, MIN(TILE_SIZE, bottom - row), true);
}

static bool sweep_tile(const Sweep *sweep, int threads)
{
    size_t strip_count = (sweep->size + STRIP_HEIGHT - 1) / STRIP_HEIGHT;
    bool is_positive_definite = true;
#pragma omp parallel num_threads(threads)
    {
#pragma omp single nowait
        is_positive_definite = invert_pivot(sweep);
#pragma omp for schedule(dynamic)
        for (size_t top = 0; top < sweep->size; top += TILE_SIZE)
            if (top != sweep->first)
                copy_panel(sweep, top, MIN(TILE_SIZE, sweep->size - top), false);
#pragma omp for schedule(dynamic)
        for (size_t strip = 0; strip < strip_count; strip++) {
            size_t top = (strip_count - 1 - strip) * STRIP_HEIGHT; /* longest first */
            if (is_positive_definite)
                sweep_strip(sweep, top, MIN(top + STRIP_HEIGHT, sweep->size));
        }
    }
    return is_positive_definite;
}

/* Sweeping every tile produces the negated inverse. The cost equals that of Cholesky inversion, and consists
 * mostly of independent matrix products. */
bool dense_invert_symmetric(double *matrix, size_t size)
{
    g_autofree double *pivot = g_new(double, (size_t)TILE_SIZE *TILE_SIZE);
    g_autofree double *panel = g_new(double, size *TILE_SIZE);
    g_autofree double *scaled_panel = g_new(double, size *TILE_SIZE);
    int thread_count = disable_blas_threads();
    bool is_positive_definite = true;
    for (size_t first = 0; is_positive_definite && first < size; first += TILE_SIZE) {
        Sweep sweep = {matrix, size, first, MIN(TILE_SIZE, size - first), pivot, panel, scaled_panel};
        is_positive_definite = sweep_tile(&sweep, thread_count);
    }
    omp_set_num_threads(thread_count);
#pragma omp parallel for schedule(dynamic, 64)
    for (size_t row = 0; row < size; row++)
        for (size_t column = 0; column <= row; column++)
            matrix[row * size + column] *= -1;
    return is_positive_definite;
}

void dense_multiply(DenseView left, DenseView right, bool accumulates, DenseView product)
{
    size_t depth = left.is_transposed ? left.row_count : left.column_count;
    /* Large tiles waste less on packing, but a deep product with a small result still needs several. */
    size_t height = product.column_count < 1024 && depth > 1024 ? 64 : 256, width = 512;
    size_t strip_count = (product.row_count + height - 1) / height,
           tile_count = strip_count * ((product.column_count + width - 1) / width);
    bool is_nested = omp_in_parallel();
    int thread_count = is_nested ? 1 : disable_blas_threads();
#pragma omp parallel for schedule(dynamic) num_threads(thread_count) if (tile_count > 1)
    for (size_t tile = 0; tile < tile_count; tile++) {
        size_t top = tile % strip_count * height, first = tile / strip_count * width;
        cblas_sgemm(CblasRowMajor, left.is_transposed ? CblasTrans : CblasNoTrans,
                    right.is_transposed ? CblasTrans : CblasNoTrans, MIN(height, product.row_count - top),
                    MIN(width, product.column_count - first), depth, 1,
                    left.data + top * (left.is_transposed ? 1 : left.stride), left.stride,
                    right.data + first * (right.is_transposed ? right.stride : 1), right.stride, accumulates,
                    product.data + top * product.stride + first, product.stride);
    }
    if (!is_nested)
        omp_set_num_threads(thread_count);
}

bool dense_orthonormalise_columns(float *matrix, size_t rows, size_t columns, size_t stride)
{
    g_autofree float *reflectors = g_new(float, columns);
    int thread_count = disable_blas_threads();
    bool succeeded =
        LAPACKE_sgeqrf(LAPACK_ROW_MAJOR, rows, columns, matrix, stride, reflectors) == 0 &&
        LAPACKE_sorgqr(LAPACK_ROW_MAJOR, rows, columns, columns, matrix, stride, reflectors) == 0;
    omp_set_num_threads(thread_count);
    return succeeded;
}

bool dense_rotate_to_eigenvectors(float *basis, const float *image, size_t rows, size_t columns,
                                  size_t stride)
{
    g_autofree float *projection = g_new0(float, columns *columns);
    g_autofree float *eigenvalues = g_new(float, columns);
    g_autofree float *original_basis = g_memdup2(basis, rows * stride * sizeof *basis);
    int thread_count = disable_blas_threads();
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, columns, columns, rows, 1, basis, stride, image,
                stride, 0, projection, columns);
    bool succeeded =
        LAPACKE_ssyev(LAPACK_ROW_MAJOR, 'V', 'L', columns, projection, columns, eigenvalues) == 0;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, columns, 1, original_basis, stride,
                projection, columns, 0, basis, stride);
    omp_set_num_threads(thread_count);
    return succeeded;
}
