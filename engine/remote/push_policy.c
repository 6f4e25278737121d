#include "engine/remote/push_policy.h"

#include "engine/cache/source_archive.h"
#include "engine/provenance/lineage.h"
#include "engine/provenance/source_policy.h"
#include "engine/provenance/workflow_secrets.h"
#include "engine/remote/remote_format.h"
#include "executor/secret_set.h"
#include "executor/trace/paths.h"
#include "support/files.h"

enum { MAX_KEY_FILE_SIZE = 64 << 10 };

struct PushPolicy {
    const Project *project;
    SecretSet *secrets;
    mode_t default_mask; /* what any new file of this project lacks */
};

PushPolicy *push_policy_new(const Project *project, const Workflow *workflow)
{
    g_auto(Arena) arena = {0};
    struct stat status;
    mode_t mask = stat_project_path(project, STATE_DIRECTORY, &status)
                      ? permissions_get_own_mask(NULL, &status, status.st_gid)
                      : MASK_PUBLIC;
    return g_memdup2(&(PushPolicy){project, secret_set_new(read_workflow_secrets(workflow, &arena)), mask},
                     sizeof(PushPolicy));
}

void push_policy_free(PushPolicy *policy)
{
    if (policy)
        secret_set_free(policy->secrets);
    g_free(policy);
}

static bool contains_secret(const PushPolicy *policy, const char *text)
{
    g_autofree char *masked = policy->secrets ? secret_set_mask_string(policy->secrets, text) : NULL;
    return masked && !g_str_equal(masked, text);
}

const char *push_policy_check_file(const PushPolicy *policy, const char *path, const Digest *digest)
{
    g_autofree char *blob = store_format_blob_path(policy->project->store, digest);
    if (source_archive_is_secret(policy->project->db, digest) ||
        secret_set_matches_file(policy->secrets, blob))
        return "contains a secret";
    g_autoptr(GBytes) contents = files_read_with_limit(blob, MAX_KEY_FILE_SIZE, NULL);
    return is_credential_path(path) || is_private_key(contents) ? "looks like a credential" : NULL;
}

typedef struct {
    const PushPolicy *policy;
    char *reason;
} OutputCheck;

static void check_output(const char *path, const FileDigest *content, void *user)
{
    OutputCheck *check = user;
    if (!check->reason && contains_secret(check->policy, path))
        check->reason = g_strdup("the name of a file contains a secret");
    const char *cause = !check->reason && file_digest_is_file(content)
                            ? push_policy_check_file(check->policy, path, &content->digest)
                            : NULL;
    if (cause)
        check->reason = g_strconcat(path, " ", cause, NULL);
}

static char *check_outputs(const PushPolicy *policy, GBytes *outputs)
{
    OutputCheck check = {policy, NULL};
    Entry record;
    for (EntryReader reader = entry_reader_open(outputs);
         !check.reason && entry_reader_next_record(&reader, &record);) {
        if (record.tag != ENTRY_MASK)
            walk_content_tree(policy->project, record.path, &record.content, check_output, &check);
        else if ((mode_t)record.content.kind & ~policy->default_mask)
            check.reason = g_strconcat(record.path, " is readable by fewer users than the project", NULL);
    }
    return check.reason;
}

static bool has_secret_path(const PushPolicy *policy, GBytes *entries)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(entries);
         policy->secrets && entry_reader_next(&reader, &entry);)
        if (contains_secret(policy, entry.path))
            return true;
    return false;
}

static bool is_private_write(const PushPolicy *policy, const SideWrite *write, GPtrArray *private_directories)
{
    bool is_private =
        permissions_get_own_mask(NULL, &(struct stat){.st_mode = write->mode}, 0) & ~policy->default_mask;
    if (is_private && write->content.kind == CONTENT_DIRECTORY)
        g_ptr_array_add(private_directories, (gpointer)write->path);
    for (guint i = 0; !is_private && i < private_directories->len; i++)
        is_private = is_path_within(write->path, private_directories->pdata[i]);
    return is_private;
}

/* If a task reads a side output whose contents stay here, its writer runs again. */
static bool filter_writes(const PushPolicy *policy, SharedResult *shared)
{
    g_autoptr(GPtrArray) private_directories = g_ptr_array_new();
    guint count = 0;
    for (guint i = 0; i < shared->writes->len; i++) {
        SharedWrite item = *shared_result_get_write(shared, i);
        SideWrite *write = &item.write;
        if (contains_secret(policy, write->path) || contains_secret(policy, write->symlink_target))
            return false;
        if (!is_shareable_path(write->path))
            continue;
        if (!is_shareable_write(write)) {
            write->content = (FileDigest){CONTENT_FILE, write->content.digest};
            write->symlink_target = NULL;
        }
        bool is_private = is_private_write(policy, write, private_directories);
        item.is_stored = item.is_stored && !is_private &&
                         !push_policy_check_file(policy, write->path, &write->content.digest);
        *shared_result_get_write(shared, count++) = item;
    }
    g_array_set_size(shared->writes, count);
    return true;
}

char *push_policy_check_result(const PushPolicy *policy, SharedResult *shared)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(shared->origin, key, value)
        if (contains_secret(policy, json_string_value(value)))
            json_string_set(value, "***");
    if (has_secret_path(policy, shared->sets[PROJECT_SET]) ||
        has_secret_path(policy, shared->sets[SYSTEM_SET]) || has_secret_path(policy, shared->listing) ||
        !filter_writes(policy, shared))
        return g_strdup("the task used a path that contains a secret");
    return check_outputs(policy, shared->outputs);
}
