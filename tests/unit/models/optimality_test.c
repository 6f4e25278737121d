/* Checks the optimality conditions of the models that minimise a loss. */
#include "tasks/models/factors/factors.h"
#include "tests/unit/models/model_fixture.h"

/* The weight of item `from` for item `to`, which is the score of a user who gave 1 to that item alone. */
static double get_weight(const FittedModel *fitted, uint32_t from, uint32_t to)
{
    Sparse *ratings = fitted->training->by_user, original = *ratings;
    *ratings = (Sparse){1, original.column_count, (size_t[]){0, 1}, &from, (double[]){1}};
    double weight = sample_score_pair(fitted, 0, to);
    *ratings = original;
    return weight;
}

/* Of half the squared error of item `to`, plus l2 times half the squared weights. */
static double compute_gradient(const Sample *sample, const FittedModel *fitted, uint32_t from, uint32_t to,
                               double l2)
{
    double gradient = l2 * get_weight(fitted, from, to);
    for (uint32_t user = 0; user < SAMPLE_USER_COUNT; user++)
        gradient +=
            sample->rating[user][from] * (sample_score_pair(fitted, user, to) - sample->rating[user][to]);
    return gradient;
}

TEST(ease_is_ridge_regression_without_the_item_itself)
{
    const Sample *sample = sample_new(8);
    const FittedModel *ease = sample_fit_model(sample->training, "model=ease l2=20");
    for (uint32_t to = 0; to < SAMPLE_ITEM_COUNT; to += 11)
        for (uint32_t from = 0; from < SAMPLE_ITEM_COUNT; from++)
            CHECK_NEAR(from == to ? get_weight(ease, from, to) : compute_gradient(sample, ease, from, to, 20),
                       0, 1e-3);
}

TEST(slim_is_the_non_negative_elastic_net)
{
    const Sample *sample = sample_new(9);
    const FittedModel *slim =
        sample_fit_model(sample->training, "model=slim l1=5 l2=20 tolerance=1e-6 epochs=1000");
    for (uint32_t to = 0; to < SAMPLE_ITEM_COUNT; to += 11) {
        for (uint32_t from = 0; from < SAMPLE_ITEM_COUNT; from++) {
            double weight = get_weight(slim, from, to),
                   gradient = compute_gradient(sample, slim, from, to, 20) + 5;
            CHECK(from == to   ? weight == 0
                  : weight > 0 ? fabs(gradient) < 0.01
                               : weight == 0 && gradient > -0.01);
        }
    }
}

static float get_factor(const Embedding *embedding, uint32_t row, size_t k)
{
    return ((const float *)embedding_get_row(embedding, row))[k];
}

TEST(implicit_als_converges_to_zero_gradient)
{
    const Sample *sample = sample_new(10);
    const FittedModel *fitted =
        sample_fit_model(sample->training, "model=implicit-als factors=5 alpha=2 l2=3 epochs=200");
    const Factors *model = (const Factors *)fitted;
    for (uint32_t user = 0; user < SAMPLE_USER_COUNT; user += 5) {
        double gradient = 3 * get_factor(&model->user, user, user % 4);
        for (uint32_t item = 0; item < SAMPLE_ITEM_COUNT; item++) {
            double rating = sample->rating[user][item],
                   error = sample_score_pair(fitted, user, item) - (rating > 0);
            gradient += (1 + 2 * rating) * error * get_factor(&model->item, item, user % 4);
        }
        CHECK_NEAR(gradient, 0, 0.01);
    }
}

TEST(als_converges_to_zero_gradient)
{
    const Sample *sample = sample_new(11);
    const FittedModel *fitted =
        sample_fit_model(sample->training, "model=als factors=3 l2=0.1 bias_l2=5 epochs=200");
    const Factors *model = (const Factors *)fitted;
    for (uint32_t item = 0; item < SAMPLE_ITEM_COUNT; item += 4) {
        double bias_gradient = 5 * model->biases.item[item], factor_gradient = 0;
        for (uint32_t user = 0; user < SAMPLE_USER_COUNT; user++) {
            if (sample->rating[user][item] == 0)
                continue;
            double error = sample_score_pair(fitted, user, item) - sample->rating[user][item];
            bias_gradient += error;
            factor_gradient +=
                error * get_factor(&model->user, user, 1) + 0.1 * get_factor(&model->item, item, 1);
        }
        CHECK_NEAR(bias_gradient, 0, 0.01);
        CHECK_NEAR(factor_gradient, 0, 0.01);
    }
}

TEST(pure_svd_retains_the_largest_singular_values)
{
    /* Three blocks of rank one, with singular values 10, 6 and 1. */
    const TestProject *project = test_project_new();
    write_project_file(project, "items.csv", "item,feature,value\n0,f,1\n");
    write_project_file(project, "train.csv",
                       "user,item,rating\n0,0,5\n0,1,5\n1,0,5\n1,1,5\n2,2,1\n3,3,3\n3,4,3\n4,3,3\n4,4,3\n");
    const FittedModel *fitted =
        sample_fit_model(sample_read_training_set(project, "train.csv"), "model=pure-svd factors=2");
    CHECK_NEAR(sample_score_pair(fitted, 1, 0), 5, 1e-4);
    CHECK_NEAR(sample_score_pair(fitted, 3, 4), 3, 1e-4);
    CHECK_NEAR(sample_score_pair(fitted, 2, 2), 0, 1e-4);
    CHECK_NEAR(sample_score_pair(fitted, 0, 4), 0, 1e-4);
}

/* SVD++ with one factor, as Koren gives it: every rating moves the y of all the user's items. */
typedef struct {
    double p[SAMPLE_USER_COUNT], q[SAMPLE_ITEM_COUNT], y[SAMPLE_ITEM_COUNT], user[SAMPLE_USER_COUNT],
        item[SAMPLE_ITEM_COUNT];
} ReferenceSvdpp;

static double compute_reference_user_factor(const ReferenceSvdpp *reference, const Sample *sample,
                                            uint32_t user)
{
    double sum = 0;
    for (uint32_t item = 0; item < SAMPLE_ITEM_COUNT; item++)
        sum += sample->rating[user][item] > 0 ? reference->y[item] : 0;
    return reference->p[user] + sum / sqrt(sparse_get_row_length(sample->training->by_user, user));
}

static double compute_reference_score(const ReferenceSvdpp *reference, const Sample *sample, uint32_t user,
                                      uint32_t item)
{
    return sample->training->mean + reference->user[user] + reference->item[item] +
           reference->q[item] * compute_reference_user_factor(reference, sample, user);
}

static void apply_reference_step(ReferenceSvdpp *reference, const Sample *sample, uint32_t user,
                                 uint32_t item)
{
    const double rate = 0.02, l2 = 0.1;
    double error = sample->rating[user][item] - compute_reference_score(reference, sample, user, item),
           q = reference->q[item];
    reference->q[item] += rate * (error * compute_reference_user_factor(reference, sample, user) - l2 * q);
    reference->p[user] += rate * (error * q - l2 * reference->p[user]);
    reference->user[user] += rate * (error - l2 * reference->user[user]);
    reference->item[item] += rate * (error - l2 * reference->item[item]);
    for (uint32_t rated = 0; rated < SAMPLE_ITEM_COUNT; rated++)
        if (sample->rating[user][rated] > 0)
            reference->y[rated] +=
                rate * (error * q / sqrt(sparse_get_row_length(sample->training->by_user, user)) -
                        l2 * reference->y[rated]);
}

static void initialize_reference_factors(double *values, uint32_t count, RandomStream stream)
{
    g_auto(Embedding) start = embedding_new(count, 1);
    embedding_fill_random(&start, sample_parse_settings((const ParamSpec[]){PARAM_SEED, {0}}, "seed=1"),
                          stream, rng_next_normal, 0.1);
    for (uint32_t row = 0; row < count; row++)
        values[row] = get_factor(&start, row, 0);
}

TEST(svdpp_matches_the_reference_algorithm)
{
    const Sample *sample = sample_new(12);
    ReferenceSvdpp reference = {0};
    initialize_reference_factors(reference.p, SAMPLE_USER_COUNT, STREAM_USERS);
    initialize_reference_factors(reference.q, SAMPLE_ITEM_COUNT, STREAM_ITEMS);
    initialize_reference_factors(reference.y, SAMPLE_ITEM_COUNT, STREAM_FEEDBACK);
    for (int epoch = 0; epoch < 10; epoch++)
        for (uint32_t user = 0; user < SAMPLE_USER_COUNT; user++)
            for (uint32_t item = 0; item < SAMPLE_ITEM_COUNT; item++)
                if (sample->rating[user][item] > 0)
                    apply_reference_step(&reference, sample, user, item);
    const FittedModel *fitted =
        sample_fit_model(sample->training, "model=svd++ factors=1 epochs=10 rate=0.02 l2=0.1");
    for (uint32_t user = 0; user < SAMPLE_USER_COUNT; user++)
        CHECK_NEAR(sample_score_pair(fitted, user, user % 17),
                   compute_reference_score(&reference, sample, user, user % 17), 1e-3);
}

/* With more than 256 items, the working set grows several times, and long rows of weights are stored densely.
 * Whole ratings select the packed Gram matrix, and halves the one of floats. */
TEST(slim_is_optimal_on_a_larger_catalogue_with_either_gram_storage)
{
    enum { USER_COUNT = 40, ITEM_COUNT = 270 };
    const TestProject *project = test_project_new();
    write_project_file(project, "items.csv", "item,feature,value\n0,f,1\n");
    for (int divisor = 1; divisor <= 2; divisor++) {
        double ratings[USER_COUNT][ITEM_COUNT] = {0};
        g_autoptr(GString) text = g_string_new("user,item,rating\n");
        Rng rng = rng_from_seed(1, 0);
        for (uint32_t user = 0; user < USER_COUNT; user++) {
            for (uint32_t item = 0; item < ITEM_COUNT; item++) {
                if (item % USER_COUNT != user && rng_next_uniform(&rng) > 0.3)
                    continue;
                ratings[user][item] = (1.0 + (double)rng_next_bounded(&rng, 3)) / divisor;
                g_string_append_printf(text, "%u,%u,%g\n", user, item, ratings[user][item]);
            }
        }
        write_project_file(project, "train.csv", text->str);
        const FittedModel *slim = sample_fit_model(sample_read_training_set(project, "train.csv"),
                                                   "model=slim l1=0.5 l2=200 tolerance=1e-5");
        uint32_t positive_count = 0;
        for (uint32_t to = 0; to < ITEM_COUNT; to += ITEM_COUNT - 1) {
            double errors[USER_COUNT];
            for (uint32_t user = 0; user < USER_COUNT; user++)
                errors[user] = sample_score_pair(slim, user, to) - ratings[user][to];
            for (uint32_t from = 0; from < ITEM_COUNT; from++) {
                double weight = get_weight(slim, from, to), gradient = 200 * weight + 0.5;
                for (uint32_t user = 0; user < USER_COUNT; user++)
                    gradient += ratings[user][from] * errors[user];
                CHECK(from == to ? weight == 0 : weight > 0 ? fabs(gradient) < 0.002 : gradient > -0.002);
                positive_count += weight > 0;
            }
        }
        CHECK(positive_count > 100);
    }
}
