#include "tasks/models/model_config.h"
#include "tasks/models/neural/holdout.h"
#include "tasks/models/neural/network.h"
#include "tasks/models/neural/pair_batch.h"
#include "tests/unit/models/model_fixture.h"

enum { BATCH_SEED = 5 };

static double compute_loss(Network *network)
{
    for (size_t n = 0; n < network->optimizer.parameter_count; n++)
        embedding_set_zero(&network->optimizer.parameters[n].gradient);
    return network->ops->compute_gradient(network, 0, BATCH_SEED);
}

/* Returns the central difference quotient of the loss along `direction`. */
static double estimate_derivative(Network *network, Parameter *parameter, const Embedding *direction,
                                  float step)
{
    g_auto(Embedding) original = embedding_new(direction->row_count, direction->factor_count);
    embedding_copy(&original, &parameter->value);
    double difference = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
        simd_add_scaled(parameter->value.data, (float)sign * step, direction->data,
                        direction->row_count * direction->width);
        difference += sign * compute_loss(network);
        embedding_copy(&parameter->value, &original);
    }
    return difference / (2 * step);
}

/* Checks each parameter matrix along its own gradient and along random directions, at a random point. */
static void check_gradients(NetworkConstructor *create_network, const char *assignments)
{
    const TrainingSet *training = sample_new(1)->training;
    g_autoptr(Network) network =
        create_network(training, sample_parse_settings(model_config_params, assignments), NULL);
    Optimizer *optimizer = &network->optimizer;
    for (size_t n = 0; n < optimizer->parameter_count; n++)
        embedding_fill_from_stream(&optimizer->parameters[n].value, 2, n, rng_next_normal, 0.5);
    Rng rng = rng_from_seed(1, 0);
    network->ops->begin_epoch(network, training, &rng);
    for (size_t n = 0; n < optimizer->parameter_count; n++) {
        Parameter *parameter = &optimizer->parameters[n];
        g_auto(Embedding) gradient = embedding_new(parameter->value.row_count, parameter->value.factor_count);
        g_auto(Embedding) direction = embedding_new(gradient.row_count, gradient.factor_count);
        compute_loss(network);
        embedding_copy(&gradient, &parameter->gradient);
        size_t width = gradient.row_count * gradient.width;
        double norm = sqrtf(simd_compute_dot(gradient.data, gradient.data, width));
        CHECK_THAT(norm > 1e-3, "%s: parameter %zu has no gradient", assignments, n);
        for (uint64_t trial = 0; trial < 4; trial++) {
            embedding_fill_from_stream(&direction, 3, trial, rng_next_normal, 1);
            if (trial == 0)
                embedding_copy(&direction, &gradient);
            float length = sqrtf(simd_compute_dot(direction.data, direction.data, width));
            double expected = estimate_derivative(network, parameter, &direction, 0.001F / length) / length,
                   actual = simd_compute_dot(gradient.data, direction.data, width) / length;
            CHECK_THAT(fabs(actual - expected) < 0.01 * norm,
                       "%s: parameter %zu has the derivative %g, not %g", assignments, n, actual, expected);
        }
    }
}

TEST(gradients_match_finite_differences)
{
    check_gradients(mult_vae_new, "model=mult-vae hidden=11 factors=3 beta=0.7 anneal_steps=1 batch_size=25");
    check_gradients(masked_autoencoder_new, "model=masked-ae hidden=11 batch_size=25");
    check_gradients(lightgcn_new, "model=lightgcn factors=11 layers=2 l2=0.01");
    check_gradients(lightgcn_new, "model=lightgcn factors=3 layers=3 l2=0.01");
    check_gradients(neumf_new, "model=neumf factors=11 hidden=20 l2=0.01");
}

TEST(adam_takes_steps_of_the_rate_under_a_constant_gradient)
{
    Optimizer optimizer = {0};
    Parameter *bias = optimizer_add_parameter(&optimizer, 1, 2, 0),
              *weight = optimizer_add_parameter(&optimizer, 1, 1, 1);
    double initial_weight = weight->value.data[0][0];
    for (int step = 0; step < 10; step++) {
        bias->gradient.data[0] = (SimdVector){3, -0.02F};
        optimizer_apply_step(&optimizer, 0.1, 0.5);
    }
    CHECK_NEAR(bias->value.data[0][0], -1, 1e-4);
    CHECK_NEAR(bias->value.data[0][1], 1, 1e-4);
    CHECK_NEAR(weight->value.data[0][0], initial_weight * pow(0.95, 10), 1e-5);
    optimizer_clear(&optimizer);
}

TEST(the_vector_exponential_is_accurate)
{
    for (int step = -400; step <= 400; step++) {
        float input = (float)step / 10;
        SimdVector values = {input};
        simd_exponentiate(&values);
        CHECK_NEAR(values[0] / exp((double)input), 1, 4e-6);
    }
}

TEST(batches_contain_each_rating_once_and_only_unrated_negatives)
{
    const Sample *sample = sample_new(2);
    const Sparse *ratings = sample->training->by_user;
    PairBatch batch =
        pair_batch_new(sample->training, sample_parse_settings(model_config_params, "model=neumf"), 4, 3);
    Rng rng = rng_from_seed(1, 0);
    bool is_seen[SAMPLE_USER_COUNT][SAMPLE_ITEM_COUNT] = {0};
    size_t rating_count = 0;
    for (size_t index = 0, count = pair_batch_begin_epoch(&batch, ratings, &rng); index < count; index++) {
        pair_batch_select(&batch, index, index);
        for (size_t n = 0; n < batch.pair_count; n++) {
            CHECK(batch.items[n] < SAMPLE_ITEM_COUNT);
            CHECK_INT(sample->rating[batch.users[n]][batch.items[n]] > 0, n % 4 == 0);
            rating_count += n % 4 == 0 && !is_seen[batch.users[n]][batch.items[n]];
            is_seen[batch.users[n]][batch.items[n]] = true;
        }
    }
    CHECK_INT(rating_count, ratings->start[ratings->row_count]);
    pair_batch_clear(&batch);
}

TEST(the_holdout_partitions_each_users_ratings)
{
    const Sample *sample = sample_new(3);
    g_auto(Holdout) holdout = holdout_new(sample->training, 0.25, 1);
    for (uint32_t user = 0; user < SAMPLE_USER_COUNT; user++) {
        CHECK_NEAR(sparse_get_row_length(holdout.held_out, user),
                   0.25 * sparse_get_row_length(sample->training->by_user, user), 1);
        for (uint32_t item = 0; item < SAMPLE_ITEM_COUNT; item++)
            CHECK_INT(sparse_has_entry(holdout.held_out, user, item) +
                          sparse_has_entry(holdout.remainder.by_user, user, item),
                      sample->rating[user][item] > 0);
    }
}
