#include "tasks/evolve/constraint.h"

#include "support/number.h"

#include <math.h>
#include <string.h>

enum { PART_NAME = 1, PART_RELATION, PART_NUMBER, PART_PERCENT };

static char **parse_constraint(const char *text, double *number, GError **err)
{
    g_auto(GStrv) parts =
        g_regex_split_simple("^(\\S.*?)\\s*(>=|<=|\\swithin\\s)\\s*([^\\s%]+)\\s*(%?)$", text, 0, 0);
    if (g_strv_length(parts) > PART_PERCENT &&
        number_parse_double(parts[PART_NUMBER], strlen(parts[PART_NUMBER]), number) &&
        (parts[PART_RELATION][1] == '=' ? !*parts[PART_PERCENT] : *number >= 0))
        return g_steal_pointer(&parts);
    error_set(err, ERROR_INPUT,
              "'%s' is not a limit such as 'ndcg >= 0.8', 'epc <= 0.5' or 'ndcg within 2%%'", text);
    return NULL;
}

bool constraint_check_syntax(const char *text, GError **err)
{
    double number = 0;
    g_auto(GStrv) parts = parse_constraint(text, &number, err);
    return parts != NULL;
}

bool constraint_filter_front(const char *text, const Front *front, bool *is_feasible, GError **err)
{
    double number = 0, best[MAX_OBJECTIVES], worst[MAX_OBJECTIVES];
    g_auto(GStrv) parts = parse_constraint(text, &number, err);
    int k = parts ? front_find_objective(front, parts[PART_NAME], err) : -1;
    if (k < 0)
        return false;
    const Population *solutions = front->solutions;
    population_compute_range(solutions, NULL, solutions->count, best, worst);
    char relation = *parts[PART_RELATION];
    double min_value = relation == '>' ? number : -INFINITY, max_value = relation == '<' ? number : INFINITY;
    if (relation != '>' && relation != '<')
        min_value = best[k] - (1 + 1e-12) * (*parts[PART_PERCENT] ? fabs(best[k]) * number / 100 : number);
    bool has_feasible = false;
    for (size_t i = 0; i < solutions->count; i++)
        has_feasible |= is_feasible[i] &= population_get_values(solutions, i)[k] >= min_value &&
                                          population_get_values(solutions, i)[k] <= max_value;
    return has_feasible ||
           fail(err, "no solution satisfies the limit '%s'; on the complete front, %s ranges from %g to %g",
                text, front->objective_names[k], worst[k], best[k]);
}
