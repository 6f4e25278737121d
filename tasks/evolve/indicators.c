/* The task `indicators`. */
#include "support/search/pareto.h"
#include "support/suggest.h"
#include "tasks/core/text_decoder.h"
#include "tasks/evolve/front_search.h"
#include "tasks/io/csv_writer.h"

static const InputSpec inputs[] = {
    {.name = "fronts", .is_gathered = true, .help = "from optimize, all with the same objectives"},
    {.name = "target",
     .is_optional = true,
     .help = "the true front, for IGD+ (default: the best of all the fronts together)"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "indicators", .help = "each front's params, then hypervolume, igd_plus, front_size"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "reference",
     .type = PARAM_REAL,
     .is_list = true,
     .is_optional = true,
     .help = "the point that every hypervolume is measured from (default: the origin, or below all negative "
             "values)"},
    {.name = "within",
     .is_list = true,
     .default_value = "fold",
     .help = "fronts that differ in these params are of different problems, so have different targets"},
    PARAM_ENCODING,
    {0},
};

/* Discards the variables, because they may differ between fronts. */
static Population *read_objective_values(const char *path, char ***names, GError **err)
{
    g_autoptr(Front) front = front_read(path, 0, err);
    if (!front)
        return NULL;
    if (!*names)
        *names = g_strdupv(front->objective_names);
    if (!g_strv_equal((const char *const *)*names, (const char *const *)front->objective_names)) {
        g_autofree char *actual_names = g_strjoinv(", ", front->objective_names),
                        *expected_names = g_strjoinv(", ", *names);
        error_set(err, ERROR_INPUT, "%s has the objectives %s, and the first front has %s", path,
                  actual_names, expected_names);
        return NULL;
    }
    front->solutions->variable_count = 0;
    return pareto_extract_front(front->solutions);
}

static bool is_same_problem(const GatheredInput *files, const char *const *group_params, size_t a, size_t b)
{
    for (size_t param = 0; param < files->param_count; param++)
        if (g_strv_contains(group_params, files->params[param]) &&
            !g_str_equal(files->values[a][param], files->values[b][param]))
            return false;
    return true;
}

/* Returns the solutions of all fronts whose `group_params` equal those of front `file`. */
static Population *merge_fronts(const GPtrArray *fronts, const GatheredInput *files,
                                const char *const *group_params, size_t file)
{
    Population **populations = (Population **)fronts->pdata;
    size_t total = 0;
    for (guint i = 0; i < fronts->len; i++)
        total += populations[i]->count;
    Population *all = population_new(total, 0, populations[0]->objective_count);
    for (guint i = 0; i < fronts->len; i++)
        for (size_t member = is_same_problem(files, group_params, file, i) ? 0 : populations[i]->count;
             member < populations[i]->count; member++)
            population_append(all, populations[i], member);
    return all;
}

static double *compute_igd_plus_values(const GPtrArray *fronts, const GatheredInput *files,
                                       const char *const *group_params, const Population *target)
{
    double *igd_plus = g_new0(double, fronts->len);
    g_autofree bool *is_computed = g_new0(bool, fronts->len);
    for (guint first = 0; first < fronts->len; first++) {
        if (is_computed[first])
            continue;
        g_autoptr(Population) all = merge_fronts(fronts, files, group_params, first);
        g_autoptr(Population) best = pareto_extract_front(all);
        for (guint i = first; i < fronts->len; i++) {
            if (is_same_problem(files, group_params, first, i)) {
                igd_plus[i] = pareto_compute_igd_plus(fronts->pdata[i], target ? target : best);
                is_computed[i] = true;
            }
        }
    }
    return igd_plus;
}

static bool write_indicators(const Task *task, const GPtrArray *fronts, const double *reference,
                             const double *igd_plus, GError **err)
{
    const GatheredInput *files = task_get_gathered_input(task, "fronts");
    g_autoptr(CsvWriter) out = csv_writer_open(task_get_output_path(task, "indicators"), NULL, err);
    if (!out)
        return false;
    for (size_t param = 0; param < files->param_count; param++)
        csv_write_text(out, files->params[param]);
    for (const char *const *name = CHOICES("hypervolume", "igd_plus", "front_size"); *name; name++)
        csv_write_text(out, *name);
    csv_end_row(out);
    for (guint i = 0; i < fronts->len; i++) {
        const Population *front = fronts->pdata[i];
        for (size_t param = 0; param < files->param_count; param++)
            csv_write_text(out, files->values[i][param]);
        csv_write_double(out, pareto_compute_hypervolume(front, reference));
        csv_write_double(out, igd_plus[i]);
        csv_write_int(out, (int64_t)front->count);
        csv_end_row(out);
    }
    return csv_writer_finish(out, err);
}

static bool check_group_params(const GatheredInput *files, const char *const *group_params, GError **err)
{
    for (; *group_params; group_params++) {
        if (g_str_equal(*group_params, "fold") ||
            g_strv_contains((const char *const *)files->params, *group_params))
            continue;
        g_autofree char *suggestion =
            suggest_name(*group_params, (const char *const *)files->params, files->param_count);
        return fail(err, "'within' has '%s', which is not a param of the fronts%s", *group_params,
                    suggestion);
    }
    return true;
}

static bool run_indicators_task(const Task *task, GError **err)
{
    const GatheredInput *files = task_get_gathered_input(task, "fronts");
    const char *const *group_params = settings_get_list(task_get_settings(task), "within", NULL);
    if (files->count == 0)
        return fail(err, "the input 'fronts' has no files");
    g_auto(GStrv) names = NULL;
    g_autoptr(GPtrArray) fronts = g_ptr_array_new_with_free_func((GDestroyNotify)population_free);
    for (size_t i = 0; i < files->count; i++) {
        g_ptr_array_add(fronts, read_objective_values(files->paths[i], &names, err));
        if (!fronts->pdata[i])
            return false;
    }
    g_autoptr(Population) target = NULL;
    if (task_has_input(task, "target") &&
        !(target = read_objective_values(task_get_input_path(task, "target"), &names, err)))
        return false;
    g_autoptr(Population) all = merge_fronts(fronts, files, CHOICES(NULL), 0);
    double reference[MAX_OBJECTIVES];
    reference_point_compute_default(all, reference);
    if (!check_group_params(files, group_params, err) ||
        !reference_point_read_setting(task_get_settings(task), all->objective_count, reference, err))
        return false;
    g_autofree double *igd_plus = compute_igd_plus_values(fronts, files, group_params, target);
    return write_indicators(task, fronts, reference, igd_plus, err);
}

const TaskType task_indicators = {
    .name = "indicators",
    .help = "Measure fronts on one scale: hypervolume from one reference point, and IGD+\n"
            "A greater hypervolume is better, and a smaller IGD+.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .run = run_indicators_task,
};
