#include "executor/trace/paths.h"
#include "support/units.h"
#include "tests/support/test.h"

TEST(sizes_and_durations_are_parsed_in_human_readable_forms)
{
    uint64_t bytes = 0;
    CHECK(parse_size("1.5 GB", 1, &bytes, NULL) && bytes == 3U << 29);
    CHECK(parse_size("512mi", 1, &bytes, NULL) && bytes == 1U << 29);
    CHECK(parse_size("8", 1 << 20, &bytes, NULL) && bytes == 8U << 20);
    CHECK(!parse_size("-1G", 1, &bytes, NULL) && !parse_size("1,5G", 1, &bytes, NULL) &&
          !parse_size("", 1, &bytes, NULL));
    double seconds = 0;
    CHECK(parse_duration("1h30m", &seconds, NULL) && seconds == 5400);
    CHECK(parse_duration("01:30:05", &seconds, NULL) && seconds == 5405);
    CHECK(parse_duration("2 days 1 min", &seconds, NULL) && seconds == 172860);
    CHECK(parse_duration("0.25", &seconds, NULL) && seconds == 0.25);
    CHECK(!parse_duration("1:30", &seconds, NULL) && !parse_duration("inf", &seconds, NULL));
}

TEST(a_path_normalizes_equally_for_any_project_root)
{
    static const char *const cases[][3] = {
        {".", "./a//b/", "a/b"},           {"a/b", "../c", "a/c"},      {"a", "..", "."},
        {".", "/no/project/x", "x"},       {".", "../data", "../data"}, {"..", "../x", "../../x"},
        {".", "/no/project/../x", "../x"}, {"/no", "project/x", "x"},   {"a", "/no/project2", "/no/project2"},
        {".", "/../no/./x/..", "/no"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        CHECK_STR(register_cleanup(normalize_path("/no/project", cases[i][0], cases[i][1]), g_free),
                  cases[i][2]);
}
