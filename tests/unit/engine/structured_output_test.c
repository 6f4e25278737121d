#include "engine/history/sql_json.h"
#include "engine/workflow/position.h"
#include "support/error_position.h"
#include "support/json_writer.h"
#include "tests/support/test.h"

TEST(an_error_keeps_its_position_when_it_is_copied)
{
    GError *original = NULL;
    error_set_at(&original, (Position){"a:1.yaml", 3, 14}, "no task named '%s'", "fold");
    error_add_context(&original, "in task 'fit'");
    g_autoptr(GError) error = g_error_copy(original);
    g_error_free(original);
    CHECK_STR(error->message, "a:1.yaml:3:14: no task named 'fold'\n  in task 'fit'");
    CHECK_STR(error_get_description(error), "no task named 'fold'\n  in task 'fit'");
    CHECK_STR(error_get_position(error)->file, "a:1.yaml");
    CHECK_INT(error_get_position(error)->line, 3);
    CHECK_INT(error_get_position(error)->column, 14);
    CHECK_INT(error_get_exit_status(error), EXIT_BAD_INPUT);
}

TEST(an_error_of_another_domain_gains_a_position_and_keeps_its_exit_status)
{
    g_autoptr(GError) error = g_error_new_literal(G_FILE_ERROR, G_FILE_ERROR_IO, "w.yaml:1:2: read error");
    CHECK(!error_get_position(error));
    error_add_position(&error, (Position){.file = "data.csv"});
    CHECK_STR(error_get_position(error)->file, "data.csv");
    CHECK_INT(error_get_position(error)->line, 0);
    CHECK_INT(error_get_exit_status(error), EXIT_TASK_FAILED);
}

TEST(both_json_writers_escape_invalid_utf8_alike)
{
    const char *const samples[] = {"ol\xe1",   "\xff\xfe",         "é\xe2\x82", "\xed\xa0\x80z",
                                   "\xc0\xaf", "\xf4\x90\x80\x80", "😀\"\\\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        g_autoptr(GString) streamed = g_string_new(NULL);
        json_append_string(streamed, samples[i]);
        json_auto_t *parsed = json_loads(streamed->str, JSON_DECODE_ANY, NULL);
        json_auto_t *built = json_from_string(samples[i]);
        CHECK_STR(json_string_value(built), json_string_value(parsed));
        g_autofree char *restored = json_unescape_invalid_bytes(json_string_value(built));
        CHECK_STR(restored, samples[i]);
    }
}
