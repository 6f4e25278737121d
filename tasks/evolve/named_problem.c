#include "tasks/evolve/named_problem.h"

Front *named_problem_build_front(const NamedProblem *named, Population *solutions, const char *prefix)
{
    g_autoptr(Population) encoded = named->expand_solutions ? solutions : NULL;
    if (named->expand_solutions)
        solutions = named->expand_solutions(named->problem.data, encoded);
    Front *front = g_new(Front, 1);
    *front = (Front){g_new0(char *, solutions->objective_count + 1),
                     g_new0(char *, solutions->variable_count + 1), solutions, NULL};
    for (size_t k = 0; k < solutions->objective_count; k++)
        front->objective_names[k] =
            g_strconcat(named->is_negated[k] ? NEGATED_PREFIX : "", named->objective_names[k], NULL);
    for (size_t i = 0; i < solutions->variable_count; i++) {
        front->variable_names[i] = named->variable_names ? g_strconcat(prefix, named->variable_names[i], NULL)
                                                         : g_strdup_printf("%sx%zu", prefix, i + 1);
        for (size_t member = 0; named->decode_gene && member < solutions->count; member++)
            population_get_genes(solutions, member)[i] =
                named->decode_gene(named->problem.data, i, population_get_genes(solutions, member)[i]);
    }
    return front;
}
