/* least_squares.h: one half-step of alternating least squares, by a few steps of conjugate gradients from the
 * present solution (Takács, Pilászy and Tikk, 2011). */
#pragma once

#include "tasks/models/factors/factors.h"

/* For each row x of `solved`, with y the `fixed` vectors of its `entries`, and a target for each entry:
 *     (l2_per_entry * entries * I + sum of y y') x = sum of target y */
void least_squares_refine_explicit(const Sparse *entries, const float *targets, double l2_per_entry,
                                   const Embedding *fixed, Embedding *solved);

/* The same, with Y all the `fixed` vectors, and w = alpha * the entry's value:
 *     (Y'Y + l2 I + sum of w y y') x = sum of (1 + w) y */
void least_squares_refine_implicit(const Sparse *entries, double alpha, double l2, const Embedding *fixed,
                                   Embedding *solved);
