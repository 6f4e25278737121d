/* user_fitness.h: a user's command as the fitness function. It runs once per generation, reads one solution
 * per line as comma-separated numbers, and prints one line of objectives per solution. */
#pragma once

#include "tasks/core/settings.h"
#include "tasks/evolve/named_problem.h"

/* `variables`, `lower` and `upper`. The task declares `command`. */
extern const ParamSpec user_fitness_params[];

typedef struct UserFitness UserFitness;

bool user_fitness_check_settings(const Settings *settings, GError **err);
/* Completes `named`, in which the objectives and `binary` are already set. */
UserFitness *user_fitness_new(const Settings *settings, NamedProblem *named);
void user_fitness_free(UserFitness *fitness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UserFitness, user_fitness_free)
