/* The task `simulate-readers`. */
#include "tasks/core/task.h"
#include "tasks/filtering/experiment/corpus.h"
#include "tasks/filtering/experiment/method.h"
#include "tasks/io/csv_writer.h"

static const InputSpec inputs[] = {
    {.name = "corpus", .help = "a directory of documents with a subdirectory for each topic"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "per_round", .help = "round, and the mean precision of the readers' digests"},
    {.name = "per_user",
     .help = "for each reader, the mean precision over all rounds, before the change and after it"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "method",
     .type = PARAM_CHOICE,
     .variants = filtering_methods,
     .default_value = "ecosystem",
     .help = "how a digest is chosen"},
    {.name = "rounds",
     .type = PARAM_INT,
     .default_value = "30",
     .min = 2,
     .max = 10000,
     .help = "digests for each reader, whose interest changes after half of them"},
    {.name = "size",
     .type = PARAM_INT,
     .default_value = "10",
     .min = 1,
     .max = 200,
     .help = "documents in a digest"},
    {.name = "examples",
     .type = PARAM_INT,
     .default_value = "3",
     .max = 1000,
     .help = "documents of the first interest with which a profile starts"},
    {.name = "rated",
     .type = PARAM_REAL,
     .default_value = "1",
     .max = 1,
     .help = "probability that a reader rates a document"},
    {.name = "noise",
     .type = PARAM_REAL,
     .default_value = "0",
     .max = 0.5,
     .help = "probability that a rating is inverted"},
    PARAM_SEED,
    {.include = corpus_params},
    {0},
};

typedef struct {
    const Settings *settings;
    const Corpus *corpus;
    const FilteringMethod *method;
    uint32_t round_count, size;
    double *precision; /* a row of rounds for each reader */
} Simulation;

typedef struct {
    void *learner;
    bool *is_shown;
    Rng reader_rng; /* independent of `method_rng`, so that all methods see the same reader behaviour */
    Rng method_rng;
} SimulatedReader;

static GPtrArray *sample_examples(const Simulation *simulation, SimulatedReader *reader, uint32_t topic)
{
    const DocumentIndex *document_index = simulation->corpus->document_index;
    g_autofree uint32_t *order = g_new(uint32_t, document_index->count);
    for (uint32_t i = 0; i < document_index->count; i++)
        order[i] = i;
    rng_shuffle(&reader->reader_rng, order, document_index->count);
    GPtrArray *examples = g_ptr_array_new_with_free_func((GDestroyNotify)keywords_free);
    int64_t example_count = settings_get_int(simulation->settings, "examples");
    for (uint32_t i = 0; i < document_index->count && examples->len < example_count; i++) {
        if (corpus_get_topic(simulation->corpus, order[i]) != topic)
            continue;
        g_ptr_array_add(examples, keywords_from_document(document_index->vectors, order[i]));
        reader->is_shown[order[i]] = true;
    }
    return examples;
}

/* Returns the digest's precision. An empty slot counts as a miss. */
static double simulate_round(const Simulation *simulation, SimulatedReader *reader, uint32_t interest)
{
    const DocumentIndex *document_index = simulation->corpus->document_index;
    g_autoptr(GArray) selected_documents = simulation->method->select_documents(
        reader->learner, document_index, reader->is_shown, simulation->size, &reader->method_rng);
    g_autoptr(GPtrArray) rated = g_ptr_array_new_with_free_func((GDestroyNotify)keywords_free);
    g_autofree Feedback *feedback = g_new(Feedback, simulation->size);
    uint32_t hit_count = 0;
    for (guint i = 0; i < selected_documents->len; i++) {
        const SelectedDocument *selected = &g_array_index(selected_documents, SelectedDocument, i);
        bool is_relevant = corpus_get_topic(simulation->corpus, selected->document) == interest;
        bool is_flipped =
            rng_next_uniform(&reader->reader_rng) < settings_get_double(simulation->settings, "noise");
        hit_count += is_relevant;
        if (rng_next_uniform(&reader->reader_rng) >= settings_get_double(simulation->settings, "rated"))
            continue;
        Keywords *document = keywords_from_document(document_index->vectors, selected->document);
        feedback[rated->len] = (Feedback){
            document, ids_get_name(document_index->sources, document_index->source[selected->document]),
            selected->proposers, is_relevant != is_flipped ? 1 : -1};
        g_ptr_array_add(rated, document);
    }
    if (simulation->method->apply_feedback)
        simulation->method->apply_feedback(reader->learner, feedback, rated->len);
    return (double)hit_count / simulation->size;
}

static void simulate_reader(const Simulation *simulation, uint32_t first_interest)
{
    uint64_t seed = (uint64_t)settings_get_int(simulation->settings, "seed");
    uint32_t topic_count = simulation->corpus->topic_names->len;
    g_autofree bool *is_shown = g_new0(bool, simulation->corpus->document_index->count);
    SimulatedReader reader = {.is_shown = is_shown, .reader_rng = rng_from_seed(seed, 1 + first_interest)};
    reader.method_rng = rng_from_seed(rng_next(&reader.reader_rng), 0);
    uint32_t second_interest =
        (first_interest + 1 + (uint32_t)rng_next_bounded(&reader.reader_rng, topic_count - 1)) % topic_count;
    g_autoptr(GPtrArray) examples = sample_examples(simulation, &reader, first_interest);
    reader.learner =
        simulation->method->create_learner(simulation->settings, examples, rng_next(&reader.method_rng));
    for (uint32_t round = 0; round < simulation->round_count; round++)
        simulation->precision[(size_t)first_interest * simulation->round_count + round] = simulate_round(
            simulation, &reader, round < simulation->round_count / 2 ? first_interest : second_interest);
    simulation->method->free_learner(reader.learner);
}

static double compute_mean(const double *values, size_t count, size_t stride)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i * stride];
    return sum / (double)count;
}

static bool write_rounds(const Simulation *simulation, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "round,precision", err);
    for (uint32_t round = 0; out && round < simulation->round_count; round++) {
        csv_write_int(out, round + 1);
        csv_write_double(out, compute_mean(simulation->precision + round,
                                           simulation->corpus->topic_names->len, simulation->round_count));
        csv_end_row(out);
    }
    return out && csv_writer_finish(out, err);
}

static bool write_readers(const Simulation *simulation, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "user,precision,before_change,after_change", err);
    uint32_t round_count = simulation->round_count, half = round_count / 2;
    for (guint reader = 0; out && reader < simulation->corpus->topic_names->len; reader++) {
        const double *precision = simulation->precision + (size_t)reader * round_count;
        g_autofree char *name =
            g_strconcat("reader of ", simulation->corpus->topic_names->pdata[reader], NULL);
        csv_write_text(out, name);
        csv_write_double(out, compute_mean(precision, round_count, 1));
        csv_write_double(out, compute_mean(precision, half, 1));
        csv_write_double(out, compute_mean(precision + half, round_count - half, 1));
        csv_end_row(out);
    }
    return out && csv_writer_finish(out, err);
}

static void log_small_topics(const Simulation *simulation)
{
    const Corpus *corpus = simulation->corpus;
    g_autofree uint32_t *sizes = g_new0(uint32_t, corpus->topic_names->len);
    for (uint32_t i = 0; i < corpus->document_index->count; i++)
        sizes[corpus_get_topic(corpus, i)]++;
    for (guint topic = 0; topic < corpus->topic_names->len; topic++)
        if (sizes[topic] < simulation->round_count / 2 * simulation->size)
            task_log_message(
                "'%s' has only %u documents, too few for its readers' digests; lower 'rounds' or 'size'",
                (char *)corpus->topic_names->pdata[topic], sizes[topic]);
}

static bool run_simulation(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(Corpus) corpus = corpus_read(task_get_input_path(task, "corpus"), settings, err);
    if (!corpus)
        return false;
    uint32_t round_count = (uint32_t)settings_get_int(settings, "rounds"),
             reader_count = corpus->topic_names->len;
    g_autofree double *precision = g_new(double, (size_t)reader_count *round_count);
    Simulation simulation = {settings,
                             corpus,
                             settings_get_variant(settings, "method"),
                             round_count,
                             (uint32_t)settings_get_int(settings, "size"),
                             precision};
    log_small_topics(&simulation);
#pragma omp parallel for schedule(dynamic)
    for (uint32_t reader = 0; reader < reader_count; reader++)
        simulate_reader(&simulation, reader);
    return write_rounds(&simulation, task_get_output_path(task, "per_round"), err) &&
           write_readers(&simulation, task_get_output_path(task, "per_user"), err);
}

const TaskType task_simulate_readers = {
    .name = "simulate-readers",
    .help = "Measures a document filter on simulated readers whose interests change midway.\n"
            "Each topic has a reader who likes only that topic, and then only another, drawn at random.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .run = run_simulation,
};
