#include "executor/secret_set.h"
#include "tests/support/test.h"

static SecretSet *create_set(const char *value)
{
    return register_cleanup(secret_set_new((KeyValueList){&(KeyValue){"KEY", value}, 1}),
                            (GDestroyNotify)secret_set_free);
}

static const char *mask_in_chunks(const SecretSet *set, const char *stream, size_t chunk_size)
{
    g_autoptr(GString) pending = g_string_new(NULL);
    g_autoptr(GString) output = g_string_new(NULL);
    for (size_t offset = 0, size = strlen(stream); offset < size; offset += chunk_size) {
        g_string_append_len(pending, stream + offset, (gssize)MIN(chunk_size, size - offset));
        bool is_final = offset + chunk_size >= size;
        g_string_erase(pending, 0,
                       (gssize)secret_set_mask_chunk(set, pending->str, pending->len, is_final, output));
    }
    return test_format_string("%s", output->str);
}

TEST(each_line_of_a_secret_is_masked_at_any_chunk_size)
{
    const SecretSet *set = create_set("{\r\n  first-line\r\n  second-line\r\n}\n");
    for (size_t chunk_size = 1; chunk_size < 70; chunk_size++)
        CHECK_STR(mask_in_chunks(set, "{a} second-line, {\r\n  first-line\r\n  second-line\r\n} first-li",
                                 chunk_size),
                  "{a} ***, *** first-li");
}

TEST(a_short_secret_is_masked_in_logs_but_not_in_records)
{
    const SecretSet *set = create_set("7");
    CHECK_STR(mask_in_chunks(set, "7 172 7", 2), "*** 1***2 ***");
    CHECK_STR(register_cleanup(secret_set_mask_string(set, "seed=7"), g_free), "seed=7");
    CHECK_STR(register_cleanup(secret_set_mask_string(create_set("long-enough"), "k=long-enough;"), g_free),
              "k=***;");
    CHECK(!secret_set_new((KeyValueList){&(KeyValue){"KEY", ""}, 1}));
}

TEST(a_short_secret_is_masked_as_a_whole_word_in_text_and_json_values)
{
    const SecretSet *set = create_set("true");
    CHECK_STR(register_cleanup(secret_set_mask_text(set, "true a:true@b untrue trues"), g_free),
              "*** a:***@b untrue trues");
    CHECK_STR(register_cleanup(secret_set_mask_json(set, "{\"true\":[true,\"\\\"\\ntrue\"]}"), g_free),
              "{\"true\":[true,\"\\\"\\n***\"]}");
}
