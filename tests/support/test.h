/* test.h: cmocka tests that register themselves. Run some with `unit-tests PART_OF_A_FILE_OR_TEST_NAME`. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* ours is in error.h */

#include "support/error.h"

#include <math.h>
#include <string.h>

void test_register(const char *file, const char *name, CMUnitTestFunction function);

#define TEST(name) \
    static void name(void **state); \
    __attribute__((constructor)) static void register_##name(void) \
    { \
        test_register(__FILE__, #name, name); \
    } \
    static void name(void **state G_GNUC_UNUSED)

G_NORETURN void test_report_failure(const char *file, int line, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Ends the test without running the cleanups of its variables, so call it before allocating. */
G_NORETURN void test_skip(const char *reason);

#define CHECK_THAT(condition, ...) \
    ((condition) ? (void)0 : test_report_failure(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)
#define CHECK_INT(actual, expected) check_int(actual, expected, #actual, __FILE__, __LINE__)
#define CHECK_STR(actual, expected) check_str(actual, expected, #actual, __FILE__, __LINE__)
#define CHECK_CONTAINS(text, part) check_contains(text, part, __FILE__, __LINE__)
#define CHECK_NEAR(actual, expected, within) check_near(actual, expected, within, #actual, __FILE__, __LINE__)

void check_int(long long actual, long long expected, const char *expression, const char *file, int line);
void check_str(const char *actual, const char *expected, const char *expression, const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);
void check_near(double actual, double expected, double tolerance, const char *expression, const char *file,
                int line);

/* Hands `value` to the running test, which releases it when it ends. */
void *register_cleanup(void *value, GDestroyNotify release);
/* These strings live until the test ends. */
const char *test_format_string(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *get_source_path(const char *relative);
const char *get_build_path(const char *relative);
/* A path in ../shared. Skips the test when that directory is absent. */
const char *get_shared_path(const char *relative);
