#include "tests/support/test.h"

#include "support/vformat.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_TESTS = 2048, EXIT_ALL_SKIPPED = 77 };

static struct CMUnitTest tests[MAX_TESTS];
static const char *test_files[MAX_TESTS];
static size_t test_count, skipped;

typedef struct {
    void *value;
    GDestroyNotify release;
} Cleanup;
static GSList *kept;

void *register_cleanup(void *value, GDestroyNotify release)
{
    kept = g_slist_prepend(kept, g_memdup2(&(Cleanup){value, release}, sizeof(Cleanup)));
    return value;
}

static int run_cleanups(void **state G_GNUC_UNUSED)
{
    while (kept) {
        g_autofree Cleanup *newest = kept->data;
        kept = g_slist_delete_link(kept, kept);
        if (newest->value)
            newest->release(newest->value);
    }
    return 0;
}

void test_register(const char *file, const char *name, CMUnitTestFunction function)
{
    g_assert(test_count < MAX_TESTS);
    test_files[test_count] = file;
    tests[test_count++] =
        (struct CMUnitTest){.name = name, .test_func = function, .teardown_func = run_cleanups};
}

void test_report_failure(const char *file, int line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    _fail(file, line);
    abort();
}

void test_skip(const char *reason)
{
    printf("skipped: %s\n", reason);
    skipped++;
    skip();
    abort();
}

void check_int(long long actual, long long expected, const char *expression, const char *file, int line)
{
    if (actual != expected)
        test_report_failure(file, line, "%s is %lld, not %lld", expression, actual, expected);
}

void check_str(const char *actual, const char *expected, const char *expression, const char *file, int line)
{
    if (g_strcmp0(actual, expected) != 0)
        test_report_failure(file, line, "%s is\n%.4000s\nnot\n%.4000s", expression,
                            actual ? actual : "(null)", expected ? expected : "(null)");
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (!text || !strstr(text, part))
        test_report_failure(file, line, "\"%s\" is not in\n%.4000s", part, text ? text : "(null)");
}

void check_near(double actual, double expected, double tolerance, const char *expression, const char *file,
                int line)
{
    if (!(fabs(actual - expected) <= tolerance))
        test_report_failure(file, line, "%s is %.17g, not within %g of %.17g", expression, actual, tolerance,
                            expected);
}

const char *test_format_string(const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    return register_cleanup(g_steal_pointer(&text), g_free);
}

/* The variables are for running a copy of the tests somewhere else, as in tests/clusters. */
const char *get_source_path(const char *relative)
{
    return test_format_string(
        "%s/%s", g_getenv("XPFLOW_TEST_SOURCE") ? g_getenv("XPFLOW_TEST_SOURCE") : SOURCE_DIR, relative);
}

const char *get_build_path(const char *relative)
{
    return test_format_string(
        "%s/%s", g_getenv("XPFLOW_TEST_BUILD") ? g_getenv("XPFLOW_TEST_BUILD") : BINARY_DIR, relative);
}

const char *get_shared_path(const char *relative)
{
    const char *shared = get_source_path("../shared");
    if (!g_file_test(shared, G_FILE_TEST_IS_DIR))
        test_skip("it needs the data in ../shared");
    return register_cleanup(g_canonicalize_filename(relative, shared), g_free);
}

int main(int argc, char **argv)
{
    size_t chosen = 0;
    for (size_t i = 0; i < test_count; i++)
        if (argc < 2 || strstr(test_files[i], argv[1]) || strstr(tests[i].name, argv[1]))
            tests[chosen++] = tests[i];
    if (chosen == 0) {
        fprintf(stderr, "no test matches\n");
        return 1;
    }
    if (_cmocka_run_group_tests(argc < 2 ? "all" : argv[1], tests, chosen, NULL, NULL) != 0)
        return 1;
    return skipped == chosen ? EXIT_ALL_SKIPPED : 0;
}
