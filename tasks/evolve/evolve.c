/* The task `evolve`. */
#include "tasks/core/task.h"
#include "tasks/evolve/algorithms/genetic.h"
#include "tasks/evolve/search.h"
#include "tasks/evolve/user_fitness.h"
#include "tasks/evolve/variation.h"
#include "tasks/io/csv_writer.h"

static const InputSpec inputs[] = {{0}};

static const OutputSpec outputs[] = {
    {.name = "best", .help = "fitness, then x1, x2 and so on: the best solution of any generation"},
    {.name = "history",
     .help = "generation, evaluations, and that generation's best, mean and worst fitness"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "command",
     .help = "shell code that reads one solution per line, as comma-separated numbers, and prints one "
             "fitness per line"},
    {.name = "genome",
     .type = PARAM_CHOICE,
     .choices = CHOICES("bits", "real"),
     .default_value = "bits",
     .help = "the type of the variables; a bit mutates by flipping"},
    {.include = user_fitness_params},
    {.name = "minimize", .type = PARAM_BOOL, .default_value = "false", .help = "lower fitness is better"},
    {.include = genetic_params},
    {.name = "crossover",
     .type = PARAM_CHOICE,
     .default_value = "two-point",
     .variants = crossovers,
     .help = "how two parents are mixed"},
    {.include = search_params},
    {0},
};

static bool has_binary_genome(const Settings *settings)
{
    return g_str_equal(settings_get_string(settings, "genome"), "bits");
}

static bool check_evolve_settings(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const Crossover *crossover = settings_get_variant(settings, "crossover");
    if (has_binary_genome(settings) && crossover->is_real_valued)
        return fail(err, "the crossover '%s' blends numbers, so needs genome=real", crossover->variant.name);
    if (has_binary_genome(settings) && !(g_str_equal(settings_get_string(settings, "lower"), "0") &&
                                         g_str_equal(settings_get_string(settings, "upper"), "1")))
        return fail(err, "'lower' and 'upper' bound real numbers, so need genome=real");
    if (settings_get_int(settings, "elite") >= settings_get_int(settings, "population"))
        return fail(err, "'elite' must be less than 'population', or no child would survive");
    return user_fitness_check_settings(settings, err) && search_check_settings(settings, err);
}

typedef struct {
    CsvWriter *history;
    Population *best;
    double sign; /* converts the maximised value to the command's output value */
} Progress;

static double record_generation(const Generation *current, void *data)
{
    Progress *progress = data;
    const Population *population = current->population;
    double best = 0, worst = 0, sum = 0;
    population_compute_range(population, NULL, population->count, &best, &worst);
    for (size_t member = 0; member < population->count; member++) {
        sum += population->values[member];
        if (progress->best->count == 0 || population->values[member] > *progress->best->values) {
            progress->best->count = 0;
            population_append(progress->best, population, member);
        }
    }
    csv_write_int(progress->history, (int64_t)current->generation);
    csv_write_int(progress->history, (int64_t)current->evaluations);
    csv_write_double(progress->history, 0 + progress->sign * best);
    csv_write_double(progress->history, 0 + progress->sign * sum / (double)population->count);
    csv_write_double(progress->history, 0 + progress->sign * worst);
    csv_end_row(progress->history);
    return *progress->best->values;
}

static bool run_evolve_task(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    NamedProblem named = {{.objective_count = 1, .is_binary = has_binary_genome(settings)},
                          .objective_names = {"fitness"},
                          .is_negated = {settings_get_bool(settings, "minimize")}};
    g_autoptr(UserFitness) fitness = user_fitness_new(settings, &named);
    g_autoptr(CsvWriter) history =
        csv_writer_open(task_get_output_path(task, "history"), "generation,evaluations,best,mean,worst", err);
    g_autoptr(Population) best = population_new(1, named.problem.variable_count, 1);
    Progress progress = {history, best, named.is_negated[0] ? -1 : 1};
    g_autoptr(Population) last =
        history ? search_run(&named.problem, &algorithm_genetic, settings, record_generation, &progress, err)
                : NULL;
    if (!last)
        return false;
    *best->values = 0 + progress.sign * *best->values;
    named.is_negated[0] = false;
    g_autoptr(Front) best_front = named_problem_build_front(&named, g_steal_pointer(&best), "");
    return csv_writer_finish(history, err) &&
           front_write(best_front, 0, 1, task_get_output_path(task, "best"), err);
}

const TaskType task_evolve = {
    .name = "evolve",
    .help = "Run a genetic algorithm on bits or real numbers, with your command as the fitness\n"
            "The command runs once a generation, in the project directory.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_evolve_settings,
    .run = run_evolve_task,
};
