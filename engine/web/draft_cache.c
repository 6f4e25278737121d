#include "engine/web/draft_cache.h"

#include "engine/cache/project_opener.h"
#include "engine/cache/workflow_names.h"
#include "engine/status/dry_run_status.h"

/* Files change without notification, so dry runs are repeated. The interval is at least BACKOFF_FACTOR times
 * the duration of the last one. */
enum {
    MAX_DRAFT_COUNT = 4,
    DRY_RUN_THREAD_COUNT = 2,
    MIN_REFRESH_INTERVAL_US = 1500000,
    BACKOFF_FACTOR = 30
};
/* Most dry runs finish within this timeout, and waiting for them avoids flicker in the web UI. */
enum { DRY_RUN_WAIT_TIMEOUT_US = 80000 };

struct DryRunJob {
    char *file, **overrides;
    GBytes *text;
    const char *const *recipes;
    double epoch; /* negative to validate only */
    gint is_cancelled;

    GMutex lock; /* protects the fields below */
    GCond done_condition;
    bool is_done;
    SharedGraph *shared_graph; /* set once the graph is expanded */
    StatusTable *table;
    GError *error;
    gint64 duration_us;
};

struct DraftCache {
    const char *const *recipes;
    GQueue lru_queue; /* most recently used first */
    GThreadPool *pool;
};

static void clear_job(gpointer data)
{
    DryRunJob *job = data;
    g_free(job->file);
    g_strfreev(job->overrides);
    g_bytes_unref(job->text);
    g_clear_pointer(&job->shared_graph, shared_graph_unref);
    status_table_free(job->table);
    g_clear_error(&job->error);
}

static void release_job(DryRunJob *job)
{
    g_atomic_int_set(&job->is_cancelled, true);
    g_atomic_rc_box_release_full(job, clear_job);
}

static StatusTable *compute_status(SharedGraph *shared_graph, gint *is_cancelled, GError **err)
{
    g_autoptr(Project) project = project_open(".", PROJECT_CHECK, NULL, err);
    if (!project)
        return NULL;
    /* Another file may have taken the name since the text was parsed. */
    g_atomic_pointer_set(&shared_graph->workflow->name,
                         project_get_workflow_name(project, shared_graph->workflow->file));
    StatusTable *table = dry_run_status_compute(project, shared_graph->graph, is_cancelled, err);
    return table ? status_table_retain_graph(table, shared_graph) : NULL;
}

static SharedGraph *expand_draft(const DryRunJob *job, GError **err)
{
    g_autoptr(Project) project = project_open(".", PROJECT_READ, NULL, NULL);
    RunRequest request = {(const char *const *)job->overrides, job->recipes, NULL, NULL};
    return shared_graph_new(project, job->file, job->text, &request, NULL, err);
}

static void execute_job(gpointer data, gpointer unused G_GNUC_UNUSED)
{
    DryRunJob *job = data;
    gint64 start_time = g_get_monotonic_time();
    GError *error = NULL;
    SharedGraph *shared_graph = g_atomic_int_get(&job->is_cancelled) ? NULL : expand_draft(job, &error);
    g_mutex_lock(&job->lock);
    job->shared_graph = shared_graph;
    g_mutex_unlock(&job->lock);
    StatusTable *table =
        shared_graph && job->epoch >= 0 ? compute_status(shared_graph, &job->is_cancelled, &error) : NULL;
    g_mutex_lock(&job->lock);
    job->table = table;
    job->error = error;
    job->duration_us = g_get_monotonic_time() - start_time;
    job->is_done = true;
    g_cond_signal(&job->done_condition);
    g_mutex_unlock(&job->lock);
    release_job(job);
}

static void start_job(DraftCache *cache, Draft *draft, double epoch)
{
    draft->job = g_atomic_rc_box_new0(DryRunJob);
    *draft->job = (DryRunJob){.file = g_strdup(draft->file),
                              .overrides = g_strdupv(draft->overrides),
                              .text = g_bytes_ref(draft->text),
                              .recipes = cache->recipes,
                              .epoch = epoch};
    g_thread_pool_push(cache->pool, g_atomic_rc_box_acquire(draft->job), NULL);
}

static void apply_job_result(Draft *draft, DryRunJob *job)
{
    status_table_free(draft->table);
    draft->table = g_steal_pointer(&job->table);
    if (!draft->table && job->shared_graph)
        draft->table = status_table_retain_graph(
            status_table_new(job->shared_graph->graph, job->error ? DISPLAY_UNKNOWN : DISPLAY_WAITING),
            job->shared_graph);
    g_clear_error(&draft->error);
    draft->error = g_steal_pointer(&job->error);
    draft->epoch = job->epoch;
    draft->expiry_time =
        g_get_monotonic_time() + MAX(MIN_REFRESH_INTERVAL_US, job->duration_us * BACKOFF_FACTOR);
}

static void poll_job(Draft *draft, gint64 timeout_us)
{
    DryRunJob *job = draft->job;
    gint64 deadline = g_get_monotonic_time() + timeout_us;
    g_mutex_lock(&job->lock);
    while (!job->is_done && timeout_us > 0 && g_cond_wait_until(&job->done_condition, &job->lock, deadline))
        continue;
    bool is_done = job->is_done;
    if (is_done)
        apply_job_result(draft, job);
    else if (!draft->table && job->shared_graph)
        draft->table = status_table_retain_graph(status_table_new(job->shared_graph->graph, DISPLAY_CHECKING),
                                                 job->shared_graph);
    g_mutex_unlock(&job->lock);
    if (is_done)
        g_clear_pointer(&draft->job, release_job);
}

void draft_cache_refresh_status(DraftCache *cache, Draft *draft, double epoch, bool is_running)
{
    double requested_epoch = is_running ? -1 : epoch;
    if (draft->job && draft->job->epoch != requested_epoch)
        g_clear_pointer(&draft->job, release_job);
    bool is_unparsed = !draft->table && !draft->error;
    bool is_outdated = is_unparsed || (!is_running && draft->epoch != epoch);
    bool should_start =
        !draft->job && (is_outdated || (!is_running && g_get_monotonic_time() > draft->expiry_time));
    if (should_start)
        start_job(cache, draft, requested_epoch);
    if (draft->job)
        poll_job(draft, should_start && is_outdated ? DRY_RUN_WAIT_TIMEOUT_US : 0);
}

void draft_cache_invalidate_status(Draft *draft)
{
    if (draft->epoch < 0)
        return;
    g_clear_pointer(&draft->job, release_job);
    draft->epoch += 0.5; /* unlike that of any request */
}

static void free_draft(gpointer data)
{
    Draft *draft = data;
    g_clear_pointer(&draft->job, release_job);
    g_free(draft->file);
    g_bytes_unref(draft->text);
    g_strfreev(draft->overrides);
    status_table_free(draft->table);
    g_clear_error(&draft->error);
    g_free(draft);
}

DraftCache *draft_cache_new(const char *const *recipes)
{
    DraftCache *cache = g_new(DraftCache, 1);
    *cache = (DraftCache){.recipes = recipes,
                          .pool = g_thread_pool_new(execute_job, NULL, DRY_RUN_THREAD_COUNT, TRUE, NULL)};
    return cache;
}

void draft_cache_free(DraftCache *cache)
{
    g_queue_clear_full(&cache->lru_queue, free_draft);
    g_thread_pool_free(cache->pool, FALSE, TRUE);
    g_free(cache);
}

Draft *draft_cache_find_draft(DraftCache *cache, const char *id)
{
    for (GList *link = cache->lru_queue.head; link; link = link->next) {
        if (g_str_equal(((Draft *)link->data)->id.text, id)) {
            g_queue_unlink(&cache->lru_queue, link);
            g_queue_push_head_link(&cache->lru_queue, link);
            return link->data;
        }
    }
    return NULL;
}

static DigestHex compute_draft_id(const char *file, GBytes *text, const char *const *overrides)
{
    g_autoptr(GString) hash_input = g_string_new(NULL);
    Digest digest = compute_bytes_digest(text);
    g_string_append(g_string_append(hash_input, digest_format_hex(&digest).text), file);
    for (; *overrides; overrides++)
        g_string_append(g_string_append_c(hash_input, '\0'), *overrides);
    digest = compute_digest(hash_input->str, hash_input->len);
    return digest_format_hex(&digest);
}

Draft *draft_cache_add_draft(DraftCache *cache, const char *file, GBytes *text, const char *const *overrides)
{
    DigestHex id = compute_draft_id(file, text, overrides);
    Draft *draft = draft_cache_find_draft(cache, id.text);
    if (draft)
        return draft;
    /* The user is editing: cancel the jobs of older drafts. They restart on the next request. */
    for (GList *link = cache->lru_queue.head; link; link = link->next)
        g_clear_pointer(&((Draft *)link->data)->job, release_job);
    if (cache->lru_queue.length == MAX_DRAFT_COUNT)
        free_draft(g_queue_pop_tail(&cache->lru_queue));
    draft = g_new(Draft, 1);
    *draft = (Draft){.id = id,
                     .file = g_strdup(file),
                     .text = g_bytes_ref(text),
                     .overrides = g_strdupv((char **)overrides),
                     .epoch = -1};
    g_queue_push_head(&cache->lru_queue, draft);
    return draft;
}
