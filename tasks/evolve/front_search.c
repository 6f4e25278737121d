#include "tasks/evolve/front_search.h"

#include "tasks/evolve/search.h"
#include "tasks/io/csv_writer.h"

bool reference_point_read_setting(const Settings *settings, size_t objective_count, double *reference,
                                  GError **err)
{
    if (!settings_has_value(settings, "reference"))
        return true;
    size_t count = 0;
    const char *const *numbers = settings_get_list(settings, "reference", &count);
    if (count != objective_count)
        return fail(err, "'reference' has %zu numbers, and there are %zu objectives", count, objective_count);
    for (size_t k = 0; k < count; k++)
        reference[k] = g_ascii_strtod(numbers[k], NULL);
    return true;
}

void reference_point_compute_default(const Population *solutions, double *reference)
{
    double best[MAX_OBJECTIVES], worst[MAX_OBJECTIVES];
    population_compute_range(solutions, NULL, solutions->count, best, worst);
    for (size_t k = 0; k < solutions->objective_count; k++)
        reference[k] =
            worst[k] >= 0 ? 0 : worst[k] - (best[k] > worst[k] ? best[k] - worst[k] : -worst[k]) / 10;
}

typedef struct {
    CsvWriter *out;
    bool has_reference;
    double reference[MAX_OBJECTIVES];
} History;

static void select_reference_point(History *history, const Population *first)
{
    reference_point_compute_default(first, history->reference);
    history->has_reference = true;
    g_autoptr(GString) text = g_string_new(NULL);
    bool is_origin = true;
    for (size_t k = 0; k < first->objective_count; k++) {
        g_string_append_printf(text, "%s%g", k ? "," : "", history->reference[k]);
        is_origin &= history->reference[k] == 0;
    }
    if (!is_origin)
        task_log_message(
            "hypervolume is measured from %s; to compare searches, set 'reference' or use `indicators`",
            text->str);
}

static double record_generation(const Generation *current, void *data)
{
    History *history = data;
    if (!history->has_reference)
        select_reference_point(history, current->population);
    g_autoptr(Population) front = pareto_extract_front(current->population);
    double hypervolume = pareto_compute_hypervolume(front, history->reference);
    csv_write_int(history->out, (int64_t)current->generation);
    csv_write_int(history->out, (int64_t)current->evaluations);
    csv_write_double(history->out, hypervolume);
    csv_write_int(history->out, (int64_t)front->count);
    csv_end_row(history->out);
    return hypervolume;
}

bool front_search_run(const Task *task, const NamedProblem *named, GError **err)
{
    const Settings *settings = task_get_settings(task);
    size_t objective_count = named->problem.objective_count;
    if ((size_t)settings_get_int(settings, "population") < objective_count)
        return fail(err, "'population' must be at least the number of objectives, which is %zu",
                    objective_count);
    g_autoptr(CsvWriter) out = csv_writer_open(task_get_output_path(task, "history"),
                                               "generation,evaluations,hypervolume,front_size", err);
    History history = {out, settings_has_value(settings, "reference"), {0}};
    if (!out || !reference_point_read_setting(settings, objective_count, history.reference, err))
        return false;
    g_autoptr(Population) last = search_run(&named->problem, settings_get_variant(settings, "algorithm"),
                                            settings, record_generation, &history, err);
    if (!last)
        return false;
    g_autoptr(Front) front = named_problem_build_front(named, pareto_extract_front(last), WEIGHT_PREFIX);
    return csv_writer_finish(out, err) &&
           front_write(front, 0, front->solutions->count, task_get_output_path(task, "front"), err);
}
