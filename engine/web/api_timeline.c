/* api_timeline.c: the intervals in which each slot executed attempts during a run. */
#include "engine/cache/project_opener.h"
#include "engine/history/attempt_queries.h"
#include "engine/history/run_queries.h"
#include "engine/web/api.h"
#include "support/units.h"

/* Attempts too short to be visible are merged, so this is an approximate limit. */
enum { MAX_BARS_PER_LANE = 600 };

static void add_interval(json_t *bars, const IntervalRow *row, double min_duration)
{
    json_t *last = json_array_get(bars, json_array_size(bars) - 1);
    if (last && row->end - json_get_number_field(last, "start") < min_duration &&
        g_str_equal(json_get_string_field(last, "state"), row->state)) {
        json_real_set(json_object_get(last, "end"), MAX(json_get_number_field(last, "end"), row->end));
        json_integer_set(json_object_get(last, "count"), json_get_integer_field(last, "count") + 1);
        return;
    }
    json_array_append_new(bars,
                          json_pack("{so so so sf sf si}", "task", json_from_string(row->task), "instance",
                                    json_from_string(row->path), "state", json_from_string(row->state),
                                    "start", row->start, "end", row->end, "count", 1));
}

static json_t *build_lanes(Db *db, int64_t run, double start_time, double duration)
{
    /* The slot of an attempt is recorded when it ends; a running attempt gets a separate lane. */
    g_auto(Query) cursor = history_query_intervals(db, run, start_time, duration);
    g_autofree char *executor = NULL;
    int64_t slot = 0;
    json_t *lanes = json_array(), *bars = NULL;
    for (IntervalRow row; history_next_interval(&cursor, &row);) {
        if (!bars || row.slot != slot || g_strcmp0(executor, row.executor) != 0) {
            g_free(executor);
            executor = g_strdup(row.executor);
            slot = row.slot;
            bars = json_array();
            json_array_append_new(lanes,
                                  json_pack("{so so so}", "executor", json_from_string(executor), "slot",
                                            slot < 0 ? json_null() : json_integer(slot), "bars", bars));
        }
        add_interval(bars, &row, duration / MAX_BARS_PER_LANE);
    }
    return lanes;
}

bool api_get_timeline(ApiRequest *request, GError **err)
{
    int64_t run = 0;
    g_autoptr(Project) project = request_parse_integer(request, "run", 1, G_MAXINT64, &run, err)
                                     ? project_open(request->server->root, PROJECT_READ, NULL, err)
                                     : NULL;
    if (!project)
        return false;
    bool is_active = project_is_run_active(project->root, run);
    g_auto(RunRow) row = {0};
    if (!history_read_run(project->db, run, &row))
        return fail_request(request, MHD_HTTP_NOT_FOUND, err, "there is no run %" G_GINT64_FORMAT, run);
    double duration = history_get_run_duration(project->db, run, is_active ? get_unix_seconds() : 0);
    request_set_reply_field(request, "seconds", json_real(duration));
    request_set_reply_field(request, "lanes", build_lanes(project->db, run, row.start_time, duration));
    return true;
}
