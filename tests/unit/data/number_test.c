#include "support/number.h"
#include "support/rng.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

static const char *format_double(double value)
{
    char text[NUMBER_BUFFER_BYTES];
    *number_format_double(text, value) = '\0';
    return test_format_string("%s", text);
}

static double generate_random_double(Rng *rng)
{
    double value =
        ldexp(rng_next_bounded(rng, 8) ? rng_next_normal(rng) : 1, (int)rng_next_bounded(rng, 110) - 45);
    return rng_next_bounded(rng, 4) ? value : round(value * 1000) / 1000;
}

TEST(common_numbers_use_the_shortest_representation)
{
    CHECK_STR(format_double(4), "4");
    CHECK_STR(format_double(3.5), "3.5");
    CHECK_STR(format_double(-0.25), "-0.25");
    CHECK_STR(format_double(0.1), "0.1");
    CHECK_STR(format_double(0.1 + 0.2), "0.30000000000000004");
    CHECK_STR(format_double(0.00001), "0.00001");
    CHECK_STR(format_double(1e300), "1e+300");
    char text[NUMBER_BUFFER_BYTES];
    *number_format_float(text, 0.3F) = '\0';
    CHECK_STR(text, "0.3");
    *number_format_int(text, INT64_MIN) = '\0';
    CHECK_STR(text, "-9223372036854775808");
}

TEST(written_numbers_round_trip_exactly)
{
    Rng rng = rng_from_seed(1, 0);
    char text[NUMBER_BUFFER_BYTES];
    for (int i = 0; i < 200000; i++) {
        double value = generate_random_double(&rng);
        *number_format_double(text, value) = '\0';
        CHECK_THAT(strtod(text, NULL) == value, "%.17g became %s", value, text);
        float single = (float)value;
        *number_format_float(text, single) = '\0';
        CHECK_THAT(strtof(text, NULL) == single && (float)strtod(text, NULL) == single, "%.9g became %s",
                   single, text);
    }
}

TEST(parsing_rounds_as_strtod_does)
{
    Rng rng = rng_from_seed(2, 0);
    char text[80];
    for (int i = 0; i < 200000; i++) {
        int length = snprintf(text, sizeof text, i % 2 ? "%.*f" : "%.*g", (int)rng_next_bounded(&rng, 30),
                              generate_random_double(&rng));
        double value;
        CHECK_THAT(number_parse_double(text, (size_t)length, &value) && value == strtod(text, NULL), "%s",
                   text);
    }
}

TEST(only_finite_decimals_are_numbers)
{
    const char *texts[] = {"",
                           "-",
                           ".",
                           "1.2.3",
                           "0x10",
                           "nan",
                           "inf",
                           "1e999",
                           "1e",
                           "4 ",
                           "0.1234567x",
                           "0.x23456789",
                           "0.1x345678901234567890",
                           "0.12345678é"};
    double value;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        CHECK_THAT(!number_parse_double(texts[i], strlen(texts[i]), &value), "'%s' was accepted", texts[i]);
}
