/* portable_math.h: functions built from the operations that IEEE 754 rounds exactly. The last bit of libm's
 * results varies with its version and the processor, and one different bit can change all later trials. */
#pragma once

/* `x` must be positive and finite. */
double portable_log(double x);
/* `x` must be finite. */
double portable_exp(double x);
/* `base` must not be negative, and `exponent` must be positive if `base` is 0. */
double portable_pow(double base, double exponent);
