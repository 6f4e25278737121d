/* Any bytes as a size and a duration, and as text in JSON. */
#include "support/json_writer.h"
#include "support/units.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_json_string(const char *text)
{
    g_autoptr(GString) written = g_string_new(NULL);
    json_append_string(written, text);
    json_auto_t *again = json_loads(written->str, JSON_DECODE_ANY, NULL);
    g_assert(again && (!g_utf8_validate(text, -1, NULL) || g_str_equal(json_string_value(again), text)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    check_json_string(text->str);
    double seconds = 0;
    if (parse_duration(text->str, &seconds, NULL))
        g_assert(isfinite(seconds) && seconds >= 0);
    parse_size(text->str, 1, &(uint64_t){0}, NULL);
    return 0;
}
