/* distributions.h: R's distribution functions. Their last two arguments choose the lower tail, and logs. */
#pragma once

#include <math.h>

#define MATHLIB_STANDALONE
#if __has_include(<Rmath.h>)
#include <Rmath.h>
#else
#include <JAGS/JRmath.h> /* the same library, as conda-forge has it */
#define pf pF
#endif

enum { UPPER_TAIL, LOWER_TAIL };
