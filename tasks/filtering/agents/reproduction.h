/* reproduction.h: new filtering agents, by cloning, crossover and mutation within a cluster. */
#pragma once

#include "tasks/filtering/agents/ecosystem.h"

typedef struct {
    double turnover; /* children per generation, as a fraction of the population */
    double crossover, mutation;
} ReproductionRates;

/* The rates are low while the global fitness is high or increasing, and high while it is low or decreasing.
 */
ReproductionRates reproduction_compute_rates(double fitness, double previous_fitness);

/* Two-point crossover over the union of the terms of `*a` and `*b`. */
void reproduction_cross_keywords(Keywords **a, Keywords **b, Rng *rng);

/* Adds the offspring of `elapsed` generations, at most 1. The caller evicts excess agents. */
void reproduction_add_offspring(Ecosystem *ecosystem, double elapsed);
