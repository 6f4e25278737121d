#include "support/search/portable_math.h"

#include <math.h>

/* log(m) = 2 atanh((m - 1) / (m + 1)), whose series converges quickly for a mantissa m near 1. */
double portable_log(double x)
{
    int exponent = 0;
    double mantissa = frexp(x, &exponent);
    if (mantissa < M_SQRT1_2) {
        mantissa *= 2;
        exponent--;
    }
    double ratio = (mantissa - 1) / (mantissa + 1), sum = 0;
    for (int k = 23; k > 0; k -= 2)
        sum = sum * ratio * ratio + 1.0 / k;
    return exponent * M_LN2 + 2 * ratio * sum;
}

/* exp(x) = 2^n exp(r), with the Taylor series for |r| <= log(2) / 2. */
double portable_exp(double x)
{
    x = fmin(fmax(x, -800), 800);
    double exponent = round(x / M_LN2), remainder = x - exponent * M_LN2, sum = 1;
    for (int k = 14; k > 0; k--)
        sum = 1 + sum * remainder / k;
    return ldexp(sum, (int)exponent);
}

double portable_pow(double base, double exponent)
{
    return base > 0 ? portable_exp(exponent * portable_log(base)) : 0;
}
