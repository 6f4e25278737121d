/* test_problems.h: ZDT (Zitzler, Deb and Thiele, 2000) and DTLZ (Deb, Thiele, Laumanns and Zitzler, 2005),
 * whose fronts are known. Their objectives f1, f2 and so on are minimised. */
#pragma once

#include "tasks/core/settings.h"
#include "tasks/evolve/named_problem.h"

extern const Variant *const test_problems[];

/* Builds the problem from the setting `problem` and the settings of the selected variant. */
NamedProblem test_problem_create(const Settings *settings);
