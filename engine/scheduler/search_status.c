#include "engine/scheduler/search_status.h"

#include "engine/search/search_set.h"
#include "support/json_writer.h"

#include <math.h>

enum { MAX_LISTED_SEARCHES = 20, MAX_HISTORY_LENGTH = 2000 /* of all searches together */ };

typedef struct {
    uint32_t done_count, failed_count; /* of trials; one that fails at any rung has failed */
    uint32_t rung;                     /* the highest so far */
    GArray *best;                      /* empty if the values are outdated */
} SearchProgress;

static SearchProgress measure_progress(const SearchEntry *entry)
{
    const Search *search = entry->search;
    SearchProgress progress = {.best = search_find_best(search)};
    for (uint32_t i = 0; i < search->evaluations->len; i++) {
        const Evaluation *evaluation = search_get_evaluation(search, i);
        progress.failed_count += evaluation->state == EVALUATION_FAILED;
        progress.done_count +=
            evaluation->rung == 0 && evaluation->state == EVALUATION_DONE && !evaluation->is_disqualified;
        progress.rung = MAX(progress.rung, evaluation->rung);
    }
    if (entry->has_outdated_values)
        g_array_set_size(progress.best, 0);
    return progress;
}

static void append_best_trial(const Search *search, uint32_t index, GString *out)
{
    g_auto(Arena) arena = {0};
    KeyValueList fields = search_format_fields(search, index, &arena);
    g_string_append_printf(out, "; the best is trial %s, with", fields.items[0].value);
    for (size_t k = 0; k < search->settings->study.objective_count; k++)
        g_string_append_printf(out, "%s %s %.6g", k ? "," : "", search->settings->objectives[k].name,
                               search_get_evaluation(search, index)->values[k]);
    for (size_t i = 1; i < fields.count; i++)
        g_string_append_printf(out, "%s%s=%s", i > 1 ? " " : " at ", fields.items[i].name,
                               fields.items[i].value);
}

static const char *get_parent_name(const Workflow *workflow, const SearchEntry *entry, uint32_t index)
{
    return task_get_param_name(&workflow->tasks[entry->search->settings->summary_task],
                               entry->param->late->parents.items[index]);
}

static void append_search_line(const Workflow *workflow, const SearchEntry *entry, GString *out)
{
    const Search *search = entry->search;
    IndexList parents = entry->param->late->parents;
    g_string_append_printf(out, "Search %s", entry->param->name);
    for (uint32_t i = 0; i < parents.count; i++)
        g_string_append_printf(out, "%c%s=%s", i ? ',' : '/', get_parent_name(workflow, entry, i),
                               entry->parent_values[i]->label);
    SearchProgress progress = measure_progress(entry);
    g_autoptr(GArray) best = progress.best;
    if (entry->has_outdated_values) {
        g_string_append(out, ": its trials are outdated, so it may choose others.\n");
        return;
    }
    g_string_append_printf(out, ": %u of %u trials", progress.done_count + progress.failed_count,
                           search->settings->trial_count);
    if (progress.failed_count > 0)
        g_string_append_printf(out, " (%u failed)", progress.failed_count);
    if (progress.rung > 0 && !search->is_finished)
        g_string_append_printf(out, ", at rung %u of %u", progress.rung + 1, search->settings->rung_count);
    if (best->len == 1)
        append_best_trial(search, g_array_index(best, uint32_t, 0), out);
    else if (best->len > 1)
        g_string_append_printf(out, "; %u are on the Pareto front", best->len);
    g_string_append(out, ".\n");
}

void search_status_append_text(const Run *run, GString *out)
{
    g_autoptr(GPtrArray) entries = run_list_searches(run);
    for (guint i = 0; i < MIN(entries->len, MAX_LISTED_SEARCHES); i++)
        append_search_line(run_get_graph(run)->workflow, entries->pdata[i], out);
    if (entries->len > MAX_LISTED_SEARCHES)
        g_string_append_printf(out, "There are %u more searches; --json lists them.\n",
                               entries->len - MAX_LISTED_SEARCHES);
}

static void append_trial_json(const Search *search, uint32_t index, GString *json)
{
    g_auto(Arena) arena = {0};
    KeyValueList fields = search_format_fields(search, index, &arena);
    json_open_container(json, NULL, '{');
    json_append_number_member(json, "trial", search_get_evaluation(search, index)->trial + 1);
    json_open_container(json, "params", '{');
    for (size_t i = 1; i < fields.count; i++)
        json_append_string_member(json, fields.items[i].name, fields.items[i].value);
    json_open_container(g_string_append_c(json, '}'), "objectives", '{');
    for (size_t k = 0; k < search->settings->study.objective_count; k++)
        json_append_number_member(json, search->settings->objectives[k].name,
                                  search_get_evaluation(search, index)->values[k]);
    g_string_append(json, "}}");
}

/* Each trial's first objective at its highest rung. Thinning keeps the trials that were the best so far. */
static void append_history_json(const Search *search, size_t max_length, GString *json)
{
    size_t trial_count = search->study->trial_count, stride = (trial_count - 1) / max_length + 1;
    g_autofree const Evaluation **latest = g_new0(const Evaluation *, trial_count);
    for (uint32_t i = 0; i < search->evaluations->len; i++)
        if (search_get_evaluation(search, i)->state != EVALUATION_PENDING)
            latest[search_get_evaluation(search, i)->trial] = search_get_evaluation(search, i);
    double sign = search->settings->objectives[0].is_minimized ? -1 : 1, best_score = -INFINITY;
    json_open_container(json, "history", '[');
    for (size_t trial = 0; trial < trial_count; trial++) {
        double value =
            latest[trial] && latest[trial]->state == EVALUATION_DONE ? latest[trial]->values[0] : NAN;
        bool is_best = sign * value > best_score;
        best_score = is_best ? sign * value : best_score;
        if (!latest[trial] || (!is_best && trial % stride != 0))
            continue;
        json_open_container(json, NULL, '{');
        json_append_number_member(json, "trial", (double)trial + 1);
        json_append_number_member(json, "value", value);
        g_string_append_c(json, '}');
    }
    g_string_append_c(json, ']');
}

/* With a `history_length` of 0, it has no history. */
static void append_search_json(const Workflow *workflow, const SearchEntry *entry, size_t history_length,
                               GString *json)
{
    const Search *search = entry->search;
    IndexList parents = entry->param->late->parents;
    SearchProgress progress = measure_progress(entry);
    g_autoptr(GArray) best = progress.best;
    json_open_container(json, NULL, '{');
    json_append_string_member(json, "param", entry->param->name);
    json_append_string_member(json, "task", workflow->tasks[search->settings->summary_task].id);
    json_open_container(json, "per", '{');
    for (uint32_t i = 0; i < parents.count; i++)
        json_append_string_member(json, get_parent_name(workflow, entry, i), entry->parent_values[i]->text);
    json_append_string_member(g_string_append_c(json, '}'), "state",
                              entry->has_outdated_values ? "outdated"
                              : !search->is_finished     ? "incomplete"
                              : best->len > 0            ? "complete"
                                                         : "failed");
    json_append_number_member(json, "trials", search->settings->trial_count);
    json_append_number_member(json, "done", progress.done_count);
    json_append_number_member(json, "failed", progress.failed_count);
    json_append_string_member(json, "objective", search->settings->objectives[0].name);
    json_append_string_member(json, "direction",
                              search->settings->objectives[0].is_minimized ? "minimize" : "maximize");
    if (history_length > 0)
        append_history_json(search, history_length, json);
    json_open_container(json, "best", '[');
    for (guint i = 0; i < best->len; i++)
        append_trial_json(search, g_array_index(best, uint32_t, i), json);
    g_string_append(json, "]}");
}

void search_status_append_json(const Run *run, GString *json)
{
    g_autoptr(GPtrArray) entries = run_list_searches(run);
    if (entries->len == 0)
        return;
    json_open_container(json, "searches", '[');
    for (guint i = 0; i < entries->len; i++)
        append_search_json(run_get_graph(run)->workflow, entries->pdata[i], 0, json);
    g_string_append_c(json, ']');
}

char *search_status_format_with_history(const Run *run)
{
    g_autoptr(GPtrArray) entries = run_list_searches(run);
    if (entries->len == 0)
        return NULL;
    GString *json = g_string_new("[");
    for (guint i = 0; i < entries->len; i++)
        append_search_json(run_get_graph(run)->workflow, entries->pdata[i],
                           MAX(MAX_HISTORY_LENGTH / entries->len, 1), json);
    return g_string_free(g_string_append_c(json, ']'), FALSE);
}

size_t search_status_count_updates(const Run *run)
{
    g_autoptr(GPtrArray) entries = run_list_searches(run);
    size_t count = entries->len;
    for (guint i = 0; i < entries->len; i++)
        count += ((const SearchEntry *)entries->pdata[i])->search->result_count;
    return count;
}
