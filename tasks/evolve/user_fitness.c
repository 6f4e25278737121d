#include "tasks/evolve/user_fitness.h"

#include "support/number.h"
#include "tasks/evolve/user_command.h"

#include <math.h>
#include <string.h>

/* Small enough that a five-dimensional hypervolume cannot overflow. */
#define MAX_ABSOLUTE_VALUE 1e60

struct UserFitness {
    const char *command;
    const NamedProblem *named;
    double *lower, *upper;
};

const ParamSpec user_fitness_params[] = {
    {.name = "variables",
     .type = PARAM_INT,
     .is_optional = true,
     .min = 1,
     .max = MAX_VARIABLES,
     .help = "number of variables in a solution of `command`"},
    {.name = "lower",
     .type = PARAM_REAL,
     .is_list = true,
     .default_value = "0",
     .min = -1e300,
     .max = 1e300,
     .help = "lower bound: one for all variables, or one per variable"},
    {.name = "upper",
     .type = PARAM_REAL,
     .is_list = true,
     .default_value = "1",
     .min = -1e300,
     .max = 1e300,
     .help = "upper bound, in the same form"},
    {0},
};

/* NULL if the setting has neither one number nor one for each variable. */
static double *read_bounds(const Settings *settings, const char *name)
{
    size_t count = 0, variable_count = (size_t)settings_get_int(settings, "variables");
    const char *const *numbers = settings_get_list(settings, name, &count);
    if (count != 1 && count != variable_count)
        return NULL;
    double *bounds = g_new0(double, variable_count);
    for (size_t i = 0; i < variable_count; i++)
        bounds[i] = g_ascii_strtod(numbers[i % count], NULL);
    return bounds;
}

bool user_fitness_check_settings(const Settings *settings, GError **err)
{
    if (!settings_has_value(settings, "variables"))
        return fail(err, "'command' needs the setting 'variables', the number of variables in a solution");
    g_autofree double *lower = read_bounds(settings, "lower");
    g_autofree double *upper = read_bounds(settings, "upper");
    if (!lower || !upper)
        return fail(err, "'%s' needs one number, or one for each of the %s variables",
                    lower ? "upper" : "lower", settings_get_string(settings, "variables"));
    for (size_t i = 0; i < (size_t)settings_get_int(settings, "variables"); i++)
        if (lower[i] > upper[i])
            return fail(err, "'lower' (%g) is above 'upper' (%g) for variable %zu", lower[i], upper[i],
                        i + 1);
    return true;
}

static double decode_gene(const void *data, size_t variable, double gene)
{
    const UserFitness *fitness = data;
    double lower = fitness->lower[variable], upper = fitness->upper[variable];
    return fitness->named->problem.is_binary ? gene : fmin(lower + gene * (upper - lower), upper);
}

static GString *format_batch(const UserFitness *fitness, const Population *batch)
{
    GString *text = g_string_new(NULL);
    for (size_t member = 0; member < batch->count; member++) {
        for (size_t i = 0; i < batch->variable_count; i++) {
            char number[NUMBER_BUFFER_BYTES];
            char *end =
                number_format_double(number, decode_gene(fitness, i, population_get_genes(batch, member)[i]));
            g_string_append_len(text, number, end - number);
            g_string_append_c(text, i + 1 < batch->variable_count ? ',' : '\n');
        }
    }
    return text;
}

static bool parse_values(const UserFitness *fitness, const char *line, double *values)
{
    size_t count = 0, objective_count = fitness->named->problem.objective_count;
    g_auto(GStrv) tokens = g_strsplit_set(line, ",; \t", -1);
    for (char **token = tokens; *token; token++) {
        double value = 0;
        if (!**token)
            continue;
        if (count == objective_count || !number_parse_double(*token, strlen(*token), &value) ||
            fabs(value) > MAX_ABSOLUTE_VALUE)
            return false;
        values[count] = fitness->named->is_negated[count] ? 0 - value : value;
        count++;
    }
    return count == objective_count;
}

static bool evaluate_batch(void *data, const Population *batch, GError **err)
{
    const UserFitness *fitness = data;
    g_autoptr(GString) input = format_batch(fitness, batch);
    g_autoptr(GPtrArray) lines = user_command_capture_lines(fitness->command, input->str, input->len, err);
    if (!lines)
        return false;
    for (size_t i = 0; i < MIN(lines->len, batch->count); i++)
        if (!parse_values(fitness, lines->pdata[i], population_get_values(batch, i)))
            return fail(err,
                        "line %zu of the command's output is '%.100s'; expected %zu number%s, with absolute "
                        "value at most %g",
                        i + 1, (char *)lines->pdata[i], batch->objective_count,
                        batch->objective_count == 1 ? "" : "s", MAX_ABSOLUTE_VALUE);
    if (lines->len != batch->count)
        return fail(err,
                    "the command was given %zu solutions and printed %u lines; it must print one for each",
                    batch->count, lines->len);
    return true;
}

UserFitness *user_fitness_new(const Settings *settings, NamedProblem *named)
{
    UserFitness *fitness = g_new(UserFitness, 1);
    *fitness = (UserFitness){settings_get_string(settings, "command"), named, read_bounds(settings, "lower"),
                             read_bounds(settings, "upper")};
    named->problem.variable_count = (size_t)settings_get_int(settings, "variables");
    named->problem.evaluate_batch = evaluate_batch;
    named->problem.data = fitness;
    named->decode_gene = decode_gene;
    return fitness;
}

void user_fitness_free(UserFitness *fitness)
{
    if (!fitness)
        return;
    g_free(fitness->lower);
    g_free(fitness->upper);
    g_free(fitness);
}
