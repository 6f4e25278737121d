#include "tasks/filtering/profile/history.h"

#include <math.h>

/* The reading time that maps to a feedback value of 0. Each doubling adds 0.25, clamped to a smaller range
 * than ratings. */
#define NEUTRAL_READING_SECONDS 15.0

void history_free(History *history)
{
    if (!history)
        return;
    g_hash_table_unref(history->seen);
    g_hash_table_unref(history->examples);
    json_decref(history->items);
    json_decref(history->feedback);
    json_decref(history->rows);
    json_decref(history->watched);
    g_free(history);
}

static void add_document_keys(GHashTable *set, const json_t *document)
{
    static const char *const names[] = {"url", "alias", "checksum"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (*get_string_field(document, names[i]))
            g_hash_table_add(set, g_strdup(get_string_field(document, names[i])));
}

static char *format_row_key(const json_t *row)
{
    return g_strconcat(get_string_field(row, "item"), " ", get_string_field(row, "file"), NULL);
}

/* The latest row applies, unless its timestamp is not newer than the stored one: the page saves each rating
 * repeatedly. */
static void apply_feedback_row(History *history, json_t *row)
{
    g_autofree char *key = format_row_key(row);
    json_t *previous = json_incref(json_object_get(history->rows, key));
    json_object_set(history->rows, key, row);
    const char *item = get_string_field(row, "item");
    if (!json_object_get(history->feedback, item))
        json_object_set_new(history->feedback, item, json_object());
    json_t *feedback = json_object_get(history->feedback, item), *time = json_object_get(row, "time");
    json_t *rating = json_object_get(row, "rating"), *seconds = json_object_get(row, "seconds");
    bool is_newer = time ? json_integer_value(time) > json_integer_value(json_object_get(feedback, "time"))
                         : !json_equal(rating, json_object_get(previous, "rating"));
    if (rating && is_newer) {
        json_object_set(feedback, "rating", rating);
        if (time)
            json_object_set(feedback, "time", time);
    }
    if (seconds && json_number_value(seconds) >= json_number_value(json_object_get(feedback, "seconds")))
        json_object_set(feedback, "seconds", seconds);
    json_decref(previous);
}

static void apply_event(json_t *event, void *data)
{
    History *history = data;
    size_t i = 0;
    json_t *entry = NULL;
    json_array_foreach(json_object_get(event, "examples"), i, entry) {
        add_document_keys(history->seen, entry);
        add_document_keys(history->examples, entry);
    }
    json_array_foreach(json_object_get(event, "feedback"), i, entry)
        apply_feedback_row(history, entry);
    json_array_foreach(json_object_get(event, "watched"), i, entry) {
        add_document_keys(history->seen, entry);
        json_object_set(history->watched, get_string_field(entry, "url"), entry);
    }
    json_array_foreach(json_object_get(event, "items"), i, entry) {
        add_document_keys(history->seen, entry);
        json_object_set(history->items, get_string_field(entry, "id"), json_object_get(entry, "id"));
        if (*get_string_field(entry, "url"))
            json_object_set(history->items, get_string_field(entry, "url"), json_object_get(entry, "id"));
    }
    history->digest_count =
        MAX(history->digest_count, (uint32_t)json_integer_value(json_object_get(event, "digest")));
}

History *history_read(const EventLog *event_log, GError **err)
{
    g_autoptr(History) history = g_new(History, 1);
    *history = (History){.seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .examples = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .items = json_object(),
                         .feedback = json_object(),
                         .rows = json_object(),
                         .watched = json_object()};
    return event_log_replay_events(event_log, apply_event, history, err) ? g_steal_pointer(&history) : NULL;
}

bool history_record_event(History *history, EventLog *event_log, json_t *event, GError **err)
{
    json_auto_t *owned = event;
    if (!event_log_append(event_log, json_incref(owned), err))
        return false;
    apply_event(owned, history);
    return true;
}

bool history_has_row(const History *history, const json_t *row)
{
    g_autofree char *key = format_row_key(row);
    if (json_equal(row, json_object_get(history->rows, key)))
        return true;
    /* Each file that the page saves repeats the one before. */
    const json_t *feedback = json_object_get(history->feedback, get_string_field(row, "item")),
                 *time = json_object_get(row, "time");
    return time && feedback &&
           (!json_object_get(row, "rating") ||
            json_integer_value(time) <= json_integer_value(json_object_get(feedback, "time"))) &&
           json_number_value(json_object_get(row, "seconds")) <=
               json_number_value(json_object_get(feedback, "seconds"));
}

bool history_get_feedback_value(const History *history, const char *item, double *value)
{
    const json_t *feedback = json_object_get(history->feedback, item);
    const json_t *rating = json_object_get(feedback, "rating"),
                 *seconds = json_object_get(feedback, "seconds");
    if (rating)
        *value = (CLAMP(json_number_value(rating), 1, 5) - 3) / 2;
    else if (seconds)
        *value = fmax(-0.5, fmin(0.75, log2(json_number_value(seconds) / NEUTRAL_READING_SECONDS) / 4));
    return rating || seconds;
}
