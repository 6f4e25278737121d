/* Nearest neighbours, among users or among items (Ning, Desrosiers and Karypis, 2015; Koren, 2010).
 * Neighbours are those of the query's subject, so both models share one implementation, on the rating matrix
 * or its transpose. */
#include "tasks/models/baselines/biases.h"
#include "tasks/models/neighbours/aggregation.h"
#include "tasks/models/neighbours/product.h"

typedef enum { FORM_AUTO, FORM_PLAIN, FORM_CENTRED, FORM_BASELINE, FORM_IMPLICIT } KnnForm;
typedef enum {
    SIMILARITY_CHOICE_AUTO,
    SIMILARITY_CHOICE_MSD,
    SIMILARITY_CHOICE_COSINE,
    SIMILARITY_CHOICE_PEARSON,
    SIMILARITY_CHOICE_PEARSON_BASELINE,
    SIMILARITY_CHOICE_JACCARD
} SimilarityChoice;

typedef struct {
    FittedModel base;
    KnnForm form;
    uint32_t neighbour_count;
    Similarity similarity;
    Biases biases;                            /* where the form or the similarity needs them */
    Sparse *residual_rows, *residual_columns; /* ratings minus the baseline, if the similarity needs them */
    double *means;                            /* of the subjects */
    Sparse *residuals; /* ratings minus the offset of `form`, with a column for each subject */
} Knn;

typedef struct {
    SimilarityRow *similarity_row;
    Aggregator *aggregator;
} Workspace;

static double predict_baseline(const Knn *knn, uint32_t subject, uint32_t other)
{
    return knn->base.by_item ? biases_predict_rating(&knn->biases, other, subject)
                             : biases_predict_rating(&knn->biases, subject, other);
}

static double get_rating_offset(const Knn *knn, KnnForm form, uint32_t subject, uint32_t other)
{
    return form == FORM_BASELINE  ? predict_baseline(knn, subject, other)
           : form == FORM_CENTRED ? knn->means[subject]
                                  : 0;
}

static double predict_rating(const Knn *knn, uint32_t subject, uint32_t other, AggregateSum sum)
{
    if (sum.weight_sum > 0)
        return get_rating_offset(knn, knn->form, subject, other) + sum.weighted_sum / sum.weight_sum;
    return knn->form == FORM_PLAIN ? knn->base.training->mean
                                   : get_rating_offset(knn, knn->form, subject, other);
}

static void score_query(const FittedModel *self, void *workspace, const Query *query)
{
    const Workspace *buffers = workspace;
    similarity_row_compute(buffers->similarity_row, query->subject);
    for (uint32_t n = 0; n < query->count; n++) {
        AggregateSum sum = aggregator_sum_row(buffers->aggregator, buffers->similarity_row, query->others[n]);
        query->scores[n] = predict_rating((const Knn *)self, query->subject, query->others[n], sum);
    }
}

static void score_batch(const FittedModel *self, void *workspace, const Query *queries, uint32_t count)
{
    const Workspace *buffers = workspace;
    for (uint32_t slot = 0; slot < count; slot++) {
        similarity_row_compute(buffers->similarity_row, queries[slot].subject);
        aggregator_load_similarities(buffers->aggregator, slot, buffers->similarity_row);
    }
    for (uint32_t n = 0; n < queries->count; n++) {
        AggregateSum sums[QUERY_BATCH_SIZE];
        aggregator_sum_batch_row(buffers->aggregator, queries->others[n], sums);
        for (uint32_t slot = 0; slot < count; slot++)
            queries[slot].scores[n] =
                predict_rating((const Knn *)self, queries[slot].subject, queries->others[n], sums[slot]);
    }
}

static double score_cold_pair(const FittedModel *self, uint32_t user, uint32_t item)
{
    const Knn *knn = (const Knn *)self;
    return knn->form == FORM_BASELINE ? biases_predict_rating(&knn->biases, user, item)
                                      : self->training->mean;
}

static void *workspace_new(const FittedModel *self)
{
    const Knn *knn = (const Knn *)self;
    Workspace *buffers = g_new(Workspace, 1);
    *buffers = (Workspace){similarity_row_new(&knn->similarity),
                           aggregator_new(knn->residuals, knn->neighbour_count)};
    return buffers;
}

static void workspace_free(void *workspace)
{
    Workspace *buffers = workspace;
    similarity_row_free(buffers->similarity_row);
    aggregator_free(buffers->aggregator);
    g_free(buffers);
}

static void clear_model(FittedModel *self)
{
    Knn *knn = (Knn *)self;
    biases_clear(&knn->biases);
    sparse_free(knn->residual_rows);
    sparse_free(knn->residual_columns);
    g_free(knn->means);
    sparse_free(knn->residuals);
}

static Sparse *compute_residuals(const Knn *knn, const Sparse *ratings, KnnForm form)
{
    Sparse *residuals = sparse_copy(ratings);
    for (uint32_t subject = 0; subject < ratings->row_count; subject++)
        for (size_t offset = ratings->start[subject]; offset < ratings->start[subject + 1]; offset++)
            residuals->value[offset] -= get_rating_offset(knn, form, subject, ratings->column[offset]);
    return residuals;
}

static SimilarityKind choose_similarity_kind(SimilarityChoice choice, KnnForm form)
{
    switch (choice) {
    case SIMILARITY_CHOICE_AUTO:
        return form == FORM_IMPLICIT ? SIMILARITY_KIND_COSINE : SIMILARITY_KIND_MSD;
    case SIMILARITY_CHOICE_COSINE:
        return form == FORM_IMPLICIT ? SIMILARITY_KIND_COSINE : SIMILARITY_KIND_SHARED_COSINE;
    case SIMILARITY_CHOICE_PEARSON:
        return form == FORM_IMPLICIT ? SIMILARITY_KIND_CORRELATION : SIMILARITY_KIND_PEARSON;
    case SIMILARITY_CHOICE_PEARSON_BASELINE:
        return SIMILARITY_KIND_RESIDUAL;
    case SIMILARITY_CHOICE_JACCARD:
        return SIMILARITY_KIND_JACCARD;
    default:
        return SIMILARITY_KIND_MSD;
    }
}

static void prepare_similarity(Knn *knn, const Settings *settings)
{
    const TrainingSet *training = knn->base.training;
    SimilarityKind kind =
        choose_similarity_kind(settings_get_choice_index(settings, "similarity"), knn->form);
    double default_shrink = kind == SIMILARITY_KIND_RESIDUAL ? 100 : 0;
    knn->similarity = (Similarity){.rows = knn->base.by_item ? training->by_item : training->by_user,
                                   .columns = knn->base.by_item ? training->by_user : training->by_item,
                                   .kind = kind,
                                   .shrink = settings_has_value(settings, "shrink")
                                                 ? settings_get_double(settings, "shrink")
                                                 : default_shrink,
                                   .min_shared = (uint32_t)settings_get_int(settings, "min_shared")};
    bool needs_baseline = kind == SIMILARITY_KIND_RESIDUAL || knn->form == FORM_BASELINE;
    knn->biases = needs_baseline ? biases_fit(training, settings) : biases_new(training, 0);
    if (kind == SIMILARITY_KIND_RESIDUAL) {
        knn->similarity.rows = knn->residual_rows =
            compute_residuals(knn, knn->similarity.rows, FORM_BASELINE);
        knn->similarity.columns = knn->residual_columns = sparse_transpose(knn->residual_rows);
    }
}

/* Retains each subject's nearest neighbours overall. A score is the similarity-weighted sum of their ratings.
 */
static FittedModel *fit_implicit_form(const Knn *knn, const Settings *settings, GError **err)
{
    const TrainingSet *training = knn->base.training;
    SimilarityKind kind = knn->similarity.kind;
    if (training->min_rating == training->max_rating &&
        (kind == SIMILARITY_KIND_MSD || kind == SIMILARITY_KIND_RESIDUAL)) {
        error_set(
            err, ERROR_INPUT,
            "every rating is %g, so the similarity '%s' is uninformative; use cosine, pearson or jaccard",
            training->min_rating, settings_get_string(settings, "similarity"));
        return NULL;
    }
    Sparse *nearest = similarity_find_nearest_rows(&knn->similarity, knn->neighbour_count);
    return knn->base.by_item ? product_new_from_item_weights(training, nearest)
                             : product_new(training, nearest, NULL);
}

static KnnForm resolve_form(const TrainingSet *training, const Settings *settings)
{
    KnnForm form = settings_get_choice_index(settings, "form");
    if (form != FORM_AUTO)
        return form;
    return training->min_rating == training->max_rating ? FORM_IMPLICIT : FORM_PLAIN;
}

static FittedModel *fit_knn(const TrainingSet *training, const Settings *settings, bool by_item, GError **err)
{
    static const FittedModelOps ops = {.score = score_query,
                                       .score_batch = score_batch,
                                       .score_cold = score_cold_pair,
                                       .workspace_new = workspace_new,
                                       .workspace_free = workspace_free,
                                       .clear = clear_model};
    KnnForm form = resolve_form(training, settings);
    Knn *knn = g_new(Knn, 1);
    *knn =
        (Knn){.base = {.ops = &ops,
                       .training = training,
                       .cold_start_description = form == FORM_BASELINE ? BIASES_COLD_START_DESCRIPTION : NULL,
                       .predicts_ratings = true,
                       .by_item = by_item},
              .form = form,
              .neighbour_count = (uint32_t)settings_get_int(settings, "neighbours")};
    g_autoptr(FittedModel) fitted = &knn->base;
    prepare_similarity(knn, settings);
    if (form == FORM_IMPLICIT)
        return fit_implicit_form(knn, settings, err);
    const Sparse *ratings = by_item ? training->by_item : training->by_user;
    knn->means = sparse_compute_row_means(ratings);
    g_autoptr(Sparse) residuals = compute_residuals(knn, ratings, form);
    knn->residuals = sparse_transpose(residuals);
    return g_steal_pointer(&fitted);
}

static FittedModel *fit_user_knn(const TrainingSet *training, const Settings *settings, GError **err)
{
    return fit_knn(training, settings, false, err);
}

static FittedModel *fit_item_knn(const TrainingSet *training, const Settings *settings, GError **err)
{
    return fit_knn(training, settings, true, err);
}

/* The other forms compute similarities for each query, so they save nothing. */
static FittedModel *load_model(const TrainingSet *training, const Settings *settings, BinaryReader *reader)
{
    const Model *model = settings_get_variant(settings, "model");
    return resolve_form(training, settings) == FORM_IMPLICIT ? product_load(training, settings, reader)
                                                             : model->fit(training, settings, NULL);
}

static const ParamSpec params[] = {
    PARAM_COUNT("neighbours", "40", 1e9, "number of nearest neighbours"),
    {.name = "form",
     .type = PARAM_CHOICE,
     .choices = CHOICES("auto", "plain", "centred", "baseline", "implicit"),
     .default_value = "auto",
     .help = "how their ratings are combined; auto is implicit for lists or if all ratings are equal, else "
             "plain"},
    {.name = "similarity",
     .type = PARAM_CHOICE,
     .choices = CHOICES("auto", "msd", "cosine", "pearson", "pearson-baseline", "jaccard"),
     .default_value = "auto",
     .help = "auto is msd, or cosine in the implicit form"},
    {.name = "shrink",
     .type = PARAM_REAL,
     .is_optional = true,
     .max = 1e12,
     .help =
         "shrinks similarities that are based on few ratings; if unset, 100 for pearson-baseline and else 0"},
    PARAM_COUNT("min_shared", "1", 1e9, "minimum number of shared ratings for a similarity"),
    {.include = biases_params},
    {0},
};

static const char space[] = "neighbours=5..500:log,shrink=0.1..500:log";
static const char list_space[] = "neighbours=10..500:log,shrink=0.1..500:log,form=implicit|centred";

const Model model_user_knn = {
    .variant = {.name = "user-knn", .help = "the item's ratings by the most similar users", .params = params},
    .space = space,
    .list_default = "form=implicit",
    .list_space = list_space,
    .fit = fit_user_knn,
    .load = load_model,
};

const Model model_item_knn = {
    .variant = {.name = "item-knn", .help = "the user's ratings of the most similar items", .params = params},
    .space = space,
    .list_default = "form=implicit",
    .list_space = list_space,
    .fit = fit_item_knn,
    .load = load_model,
};
