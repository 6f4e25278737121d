/* genetic_operators.h: crossover and mutation of genes in [0, 1]. A greater `eta` makes smaller changes. */
#pragma once

#include "support/rng.h"

/* pow() where speed matters, or portable_pow() where every machine must give the same bits. */
typedef double PowerFunction(double base, double exponent);

/* Simulated binary crossover, in its bounded form (Deb and Agrawal, 1995). The children replace the parents.
 */
void cross_simulated_binary(double *a, double *b, size_t gene_count, double eta, Rng *rng,
                            PowerFunction *power);
/* Polynomial mutation, in its bounded form (Deb and Goyal, 1996). */
double mutate_polynomially(double gene, double eta, Rng *rng, PowerFunction *power);

/* Exchanges the genes from `first` up to `end`. */
void swap_genes(double *a, double *b, size_t first, size_t end);
