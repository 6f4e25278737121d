/* model_fixture.h: small generated data sets, and models fitted on them. All are freed when the test ends.
 */
#pragma once

#include "tasks/models/model.h"
#include "tests/support/test_project.h"

enum { SAMPLE_USER_COUNT = 60, SAMPLE_ITEM_COUNT = 45 };

/* Users and items each belong to one of three groups, and users rate their own group's items more often and
 * higher. Ids are the numbers from 0, so they are also the models' numbers. */
typedef struct {
    double rating[SAMPLE_USER_COUNT][SAMPLE_ITEM_COUNT]; /* 0 where there is none */
    const TestProject *project;                          /* with train.csv, shuffled.csv and items.csv */
    const TrainingSet *training;
} Sample;

const Sample *sample_new(uint64_t seed);
/* Reads a file of the project, along with its items.csv. */
const TrainingSet *sample_read_training_set(const TestProject *project, const char *file);

/* Parses `assignments` such as "model=svd factors=4". */
Settings *sample_parse_settings(const ParamSpec *params, const char *assignments);
const FittedModel *sample_fit_model(const TrainingSet *training, const char *assignments);
/* Unclipped, from a query for this pair alone. */
double sample_score_pair(const FittedModel *fitted, uint32_t user, uint32_t item);
