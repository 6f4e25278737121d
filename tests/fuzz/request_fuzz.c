/* Whatever a worker or a coordinator is sent. What is accepted must keep every path inside its directory.
 * It needs the files of executor/remote/protocol/, and no HTTP library. */
#include "executor/remote/protocol/blobs.h"
#include "executor/remote/protocol/file_metadata.h"
#include "executor/remote/protocol/job_request.h"
#include "executor/remote/protocol/job_status.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_path_is_contained(const char *path)
{
    g_autofree char *full = g_canonicalize_filename(path, "/top/project");
    g_assert(g_str_equal(full, "/top/project") || g_str_has_prefix(full, "/top/project/"));
}

static void check_entries(GBytes *list)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(list); entry_reader_next(&reader, &entry);)
        if (entry.tag != ENTRY_METADATA) /* whose path is a symlink's target */
            check_path_is_contained(entry.path);
}

static void check_job_request(const JobRequest *order)
{
    const Action *action = &order->action;
    for (size_t i = 0; i < action->file_count; i++)
        check_path_is_contained(action->files[i].source ? action->files[i].source : action->files[i].path);
    for (size_t i = 0; i < action->outputs.count; i++)
        check_path_is_contained(action->outputs.items[i].value);
    for (size_t i = 0; i < action->generated_files.count; i++)
        check_path_is_contained(action->generated_files.items[i].name);
    g_autoptr(GString) json = g_string_new("{");
    g_assert(job_request_write(json, &order->job, &order->coordinator_id, NULL));
    g_string_append_c(json, '}');
    json_auto_t *message = protocol_parse_message(json->str, json->len, NULL);
    g_autoptr(JobRequest) again = job_request_read(message, NULL);
    g_assert(again && digest_equal(&again->job.key, &order->job.key));
}

static bool read_blob(void *user G_GNUC_UNUSED, const Digest *digest, GBytes *bytes,
                      GError **err G_GNUC_UNUSED)
{
    Digest found = compute_bytes_digest(bytes);
    g_assert(digest_equal(&found, digest));
    return true;
}

static void parse_as_each_message(const void *data, size_t size)
{
    static const KeyValue outputs[] = {{"o", "o"}};
    json_auto_t *message = protocol_parse_message(data, size, NULL);
    if (!message)
        return;
    g_autoptr(JobRequest) order = job_request_read(message, NULL);
    if (order)
        check_job_request(order);
    job_request_free(job_request_read_xperimentor(message, NULL));
    g_auto(PollRequest) follow = {0};
    if (poll_request_read(message, &follow, NULL))
        check_entries(follow.responses);
    blobs_read_json(message, read_blob, NULL, NULL);
    worker_capacity_read(message, &(WorkerCapacity){0}, NULL);
    g_auto(JobStatus) report = {0};
    if (!job_status_read(message, &(Action){.outputs = {outputs, 1}, .has_checkpoint = true}, &report, NULL))
        return;
    check_entries(report.queries);
    check_entries(report.snapshot.manifest);
    check_entries(report.remote_result.changes);
    check_entries(report.remote_result.job_result ? report.remote_result.job_result->outputs : NULL);
}

/* Chance would seldom get past JSON and base64, so the input is also put where paths and entries go. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const frames[] = {
        "{\"answers\": \"@64\"}",
        "{\"state\": \"running\", \"snapshot\": {\"number\": 1, \"files\": \"@64\", \"reads\": \"\"}}",
        "{\"state\": \"running\", \"snapshot\": {\"number\": 1, \"files\": \"\", \"reads\": \"@64\"}}",
        "{\"state\": \"running\", \"questions\": \"@64\"}",
        ("{\"state\": \"ended\", \"outcome\": {\"protocol\": 2, \"status\": \"failed\", \"message\": \"\", "
         "\"changes\": "
         "\"@64\"}}"),
        ("{\"state\": \"ended\", \"outcome\": {\"protocol\": 2, \"status\": \"done\", \"outputs\": \"@64\", "
         "\"project\": "
         "\"\", "
         "\"surroundings\": \"@64\"}}"),
        ("{\"protocol\": 2, \"project\": \"p\", \"session\": \"s\", \"action\": {\"format\": 1, \"command\": "
         "\"\", \"files\": "
         "[], "
         "\"outputs\": {\"o\": \"@text\"}}}"),
        ("{\"protocol\": 2, \"project\": \"p\", \"session\": \"s\", \"action\": {\"format\": 1, \"command\": "
         "\"\", \"files\": "
         "[{\"name\": \"i\", \"kind\": \"f\", \"digest\": \"@digest\", \"path\": \"@text\"}]}}"),
    };
    parse_as_each_message(data, size);
    g_autofree char *encoded = g_base64_encode(data, size), *text = g_strndup((const char *)data, size);
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
        g_autoptr(GString) framed = g_string_new(frames[i]);
        g_string_replace(framed, "@digest", digest_format_hex(&(Digest){0}).text, 0);
        g_string_replace(framed, "@64", encoded, 0);
        g_string_replace(framed, "@text", text ? text : "", 1);
        parse_as_each_message(framed->str, framed->len);
    }
    return 0;
}
