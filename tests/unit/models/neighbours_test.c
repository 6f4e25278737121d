/* Compares the neighbourhood models with reference implementations over a dense matrix. */
#include "tests/unit/models/model_fixture.h"

enum { MAX_DIMENSION = SAMPLE_USER_COUNT, NEIGHBOUR_COUNT = 4 };

/* Rows are the users or the items, whichever have neighbours. */
typedef struct {
    uint32_t rows, columns;
    double rating[MAX_DIMENSION][MAX_DIMENSION], baseline[MAX_DIMENSION][MAX_DIMENSION], mean[MAX_DIMENSION];
} DenseRatings;

static const DenseRatings *dense_ratings_new(const Sample *sample, bool by_item)
{
    DenseRatings *dense = register_cleanup(g_new0(DenseRatings, 1), g_free);
    dense->rows = by_item ? SAMPLE_ITEM_COUNT : SAMPLE_USER_COUNT;
    dense->columns = by_item ? SAMPLE_USER_COUNT : SAMPLE_ITEM_COUNT;
    const FittedModel *baseline = sample_fit_model(sample->training, "model=baseline");
    for (uint32_t row = 0; row < dense->rows; row++) {
        double count = 0;
        for (uint32_t column = 0; column < dense->columns; column++) {
            uint32_t user = by_item ? column : row, item = by_item ? row : column;
            dense->mean[row] += dense->rating[row][column] = sample->rating[user][item];
            dense->baseline[row][column] = sample_score_pair(baseline, user, item);
            count += sample->rating[user][item] > 0;
        }
        dense->mean[row] /= count;
    }
    return dense;
}

static double compute_similarity(const DenseRatings *dense, const char *name, bool uses_full_rows,
                                 uint32_t one, uint32_t other)
{
    bool residual = g_str_equal(name, "pearson-baseline");
    double n = 0, shared = 0, either = 0, a = 0, b = 0, aa = 0, bb = 0, ab = 0, differences = 0;
    for (uint32_t column = 0; column < dense->columns; column++) {
        double x = dense->rating[one][column], y = dense->rating[other][column];
        either += x > 0 || y > 0;
        shared += x > 0 && y > 0;
        if (!uses_full_rows && (x == 0 || y == 0))
            continue;
        x -= residual ? dense->baseline[one][column] : 0;
        y -= residual ? dense->baseline[other][column] : 0;
        n++, a += x, b += y, aa += x * x, bb += y * y, ab += x * y, differences += (x - y) * (x - y);
    }
    double value = g_str_equal(name, "msd")       ? 1 / (differences / n + 1)
                   : g_str_equal(name, "jaccard") ? shared / either
                   : g_str_equal(name, "pearson")
                       ? (n * ab - a * b) / sqrt((n * aa - a * a) * (n * bb - b * b))
                       : ab / sqrt(aa * bb) * (residual ? (n - 1) / (n + 99) : 1);
    return one != other && value > 0 ? value : 0;
}

/* Removes the greatest similarity, the first of equals, and returns its row. */
static uint32_t pop_nearest_row(double *similarities, double *value)
{
    uint32_t nearest = 0;
    for (uint32_t row = 1; row < MAX_DIMENSION; row++)
        if (similarities[row] > similarities[nearest])
            nearest = row;
    *value = similarities[nearest];
    similarities[nearest] = 0;
    return nearest;
}

static double get_rating_offset(const DenseRatings *dense, const char *form, uint32_t row, uint32_t column)
{
    return g_str_equal(form, "baseline")  ? dense->baseline[row][column]
           : g_str_equal(form, "centred") ? dense->mean[row]
                                          : 0;
}

static double compute_reference_knn(const DenseRatings *dense, const char *form, const char *name,
                                    uint32_t row, uint32_t column, double mean)
{
    bool implicit = g_str_equal(form, "implicit");
    double similarities[MAX_DIMENSION] = {0}, weighted_sum = 0, weight_sum = 0;
    for (uint32_t other = 0; other < dense->rows; other++)
        if (implicit || dense->rating[other][column] > 0)
            similarities[other] = compute_similarity(dense, name, implicit, row, other);
    for (int n = 0; n < NEIGHBOUR_COUNT; n++) {
        double weight = 0;
        uint32_t nearest = pop_nearest_row(similarities, &weight);
        weighted_sum +=
            weight * (dense->rating[nearest][column] - get_rating_offset(dense, form, nearest, column));
        weight_sum += weight;
    }
    if (implicit)
        return weighted_sum;
    if (weight_sum == 0 && g_str_equal(form, "plain"))
        return mean;
    return get_rating_offset(dense, form, row, column) + (weight_sum > 0 ? weighted_sum / weight_sum : 0);
}

static void check_knn(const Sample *sample, const DenseRatings *dense, const char *form, const char *name)
{
    bool by_item = dense->rows == SAMPLE_ITEM_COUNT;
    const char *model = test_format_string("model=%s-knn neighbours=%d form=%s similarity=%s",
                                           by_item ? "item" : "user", NEIGHBOUR_COUNT, form, name);
    const FittedModel *fitted = sample_fit_model(sample->training, model);
    for (uint32_t cell = 0; cell < dense->rows * dense->columns; cell += 37) {
        uint32_t row = cell / dense->columns, column = cell % dense->columns;
        double score = sample_score_pair(fitted, by_item ? column : row, by_item ? row : column);
        double expected = compute_reference_knn(dense, form, name, row, column, sample->training->mean);
        CHECK_THAT(fabs(score - expected) < 1e-9, "%s gives %g for %g", model, score, expected);
    }
}

TEST(every_form_and_similarity_of_knn_follows_its_definition)
{
    const Sample *sample = sample_new(5);
    for (int by_item = 0; by_item < 2; by_item++) {
        const DenseRatings *dense = dense_ratings_new(sample, by_item);
        for (const char *const *name = CHOICES("cosine", "pearson", "jaccard", "msd", "pearson-baseline");
             *name; name++)
            for (const char *const *form = CHOICES("plain", "centred", "baseline"); *form; form++)
                check_knn(sample, dense, *form, *name);
        for (const char *const *name = CHOICES("cosine", "pearson", "jaccard"); *name; name++)
            check_knn(sample, dense, "implicit", *name);
    }
}

/* If `sign` is 1 or -1, includes only ratings above or below the user's mean, respectively. */
static bool is_in_subset(const DenseRatings *dense, uint32_t user, uint32_t item, int sign)
{
    double rating = dense->rating[user][item];
    return rating > 0 && (sign == 0 || sign * (rating - dense->mean[user]) > 0);
}

static double compute_reference_slope_one(const DenseRatings *dense, uint32_t user, uint32_t item,
                                          bool weighted, bool bipolar)
{
    double sum = 0, weight_sum = 0;
    for (int sign = -bipolar; sign <= bipolar; sign += 2) {
        for (uint32_t rated = 0; rated < SAMPLE_ITEM_COUNT; rated++) {
            double deviation_sum = 0, raters = 0;
            for (uint32_t other = 0; is_in_subset(dense, user, rated, sign) && other < SAMPLE_USER_COUNT;
                 other++) {
                bool both = is_in_subset(dense, other, item, sign) && is_in_subset(dense, other, rated, sign);
                deviation_sum += both * (dense->rating[other][item] - dense->rating[other][rated]);
                raters += both;
            }
            if (raters == 0)
                continue;
            double weight = weighted ? raters : 1;
            sum += weight *
                   (deviation_sum / raters + (weighted ? dense->rating[user][rated] : dense->mean[user]));
            weight_sum += weight;
        }
    }
    return weight_sum > 0 ? sum / weight_sum : dense->mean[user];
}

TEST(slope_one_variants_follow_their_definitions)
{
    const Sample *sample = sample_new(6);
    const DenseRatings *dense = dense_ratings_new(sample, false);
    const char *const *names = CHOICES("slope-one", "weighted-slope-one", "bipolar-slope-one");
    for (int kind = 0; kind < 3; kind++) {
        const FittedModel *fitted =
            sample_fit_model(sample->training, test_format_string("model=%s", names[kind]));
        for (uint32_t cell = 0; cell < SAMPLE_USER_COUNT * SAMPLE_ITEM_COUNT; cell += 13) {
            uint32_t user = cell / SAMPLE_ITEM_COUNT, item = cell % SAMPLE_ITEM_COUNT;
            CHECK_NEAR(sample_score_pair(fitted, user, item),
                       compute_reference_slope_one(dense, user, item, kind > 0, kind == 2), 1e-12);
        }
    }
}

static double compute_reference_walk_weight(const Sample *sample, uint32_t from, uint32_t to)
{
    const TrainingSet *training = sample->training;
    double sum = 0;
    for (uint32_t user = 0; from != to && user < SAMPLE_USER_COUNT; user++)
        if (sample->rating[user][from] > 0 && sample->rating[user][to] > 0)
            sum += pow(sparse_get_row_length(training->by_item, from) *
                           sparse_get_row_length(training->by_user, user),
                       -0.8);
    return sum / pow(sparse_get_row_length(training->by_item, to), 0.4);
}

TEST(rp3beta_follows_its_definition)
{
    const Sample *sample = sample_new(7);
    const FittedModel *raw =
        sample_fit_model(sample->training, "model=rp3beta alpha=0.8 beta=0.4 normalize=false");
    const FittedModel *normalised = sample_fit_model(sample->training, "model=rp3beta alpha=0.8 beta=0.4");
    double total = 0, rated = 0;
    for (uint32_t item = 0; item < SAMPLE_ITEM_COUNT; item++) {
        double sum = 0;
        for (uint32_t from = 0; from < SAMPLE_ITEM_COUNT; from++)
            sum += sample->rating[9][from] * compute_reference_walk_weight(sample, from, item);
        CHECK_NEAR(sample_score_pair(raw, 9, item), sum, 1e-12);
        total += sample_score_pair(normalised, 9, item);
        rated += sample->rating[9][item];
    }
    CHECK_NEAR(total, rated, 1e-9);
}
