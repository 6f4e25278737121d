#include "engine/cli/executors.h"

#include "engine/cli/executor_config.h"
#include "executor/local/local.h"
#include "executor/network_module.h"
#include "support/suggest.h"
#include "support/units.h"

#include <sys/resource.h>

enum { MAX_SLOT_COUNT = 4096, DEFAULT_WORKER_TIMEOUT_SECONDS = 15 };

struct ExecutorKind {
    const char *name;
    const char *factory_name; /* an ExecutorFactory of the network module; NULL for this machine */
    bool adds_local_cpus;     /* -j adds local cpus, and does not set the slot count */
};

static const ExecutorKind kinds[] = {
#define EXECUTOR_KIND(name, opener, shares_jobs) {name, opener, shares_jobs},
#include "engine/cli/executor_kinds.def"
#undef EXECUTOR_KIND
};

const Option capacity_options[] = {
    {.name = "jobs", .letter = 'j', .value = "N", .help = "use N cpus of this machine (default: all)"},
    {.name = "memory", .value = "SIZE", .help = "memory available to tasks, such as 16G (default: all)"},
    {.name = "gpus", .value = "N|A,B", .help = "use N gpus, or these devices (default: all visible)"},
    {0},
};

const Option executor_options[] = {
    {.include = capacity_options},
    {.name = "worker",
     .value = "URL",
     .help = "also use this `xpflow worker`, or with -j 0 only it; may be repeated"},
    {.name = "executor", .value = "NAME", .help = "run tasks on one from executors.yaml, or on:"
#define EXECUTOR_KIND(name, opener, shares_jobs) " " name
#include "engine/cli/executor_kinds.def"
#undef EXECUTOR_KIND
    },
    {.name = "worker-timeout",
     .value = "TIME",
     .help = "treat a worker as lost after this long without a reply (default: 15s)"},
    {0},
};

bool read_capacity_options(Capacity *capacity, const Arguments *arguments, GError **err)
{
    int cpus = -1;
    return arguments_get_int(arguments, "jobs", 0, MAX_SLOT_COUNT, &cpus, err) &&
           capacity_detect_resources(capacity, cpus, arguments_get_string(arguments, "memory"),
                                     arguments_get_string(arguments, "gpus"), err);
}

void raise_descriptor_limit(uint32_t count)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < count) {
        limit.rlim_cur = MIN(count, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static const ExecutorKind *find_executor_kind(const char *name, GError **err)
{
    g_auto(ExecutorConfig) config = {0};
    if (!g_str_equal(name, "local") && !executor_config_read(&config, name, err))
        return NULL;
    for (const ExecutorKind *kind = kinds; kind < kinds + G_N_ELEMENTS(kinds); kind++) {
        if (g_str_equal(kind->name, config.kind ? config.kind : name))
            return kind;
        g_ptr_array_add(config.names, g_strdup(kind->name));
    }
    g_autofree char *suggestion = suggest_name_from_array(name, config.names);
    error_set(err, ERROR_INPUT, "there is no executor '%s'%s", name, suggestion);
    return NULL;
}

static bool read_worker_timeout(const Arguments *arguments, double *seconds, GError **err)
{
    const char *text = arguments_get_string(arguments, "worker-timeout");
    *seconds = DEFAULT_WORKER_TIMEOUT_SECONDS;
    return !text ||
           (parse_duration(text, seconds, err) &&
            (*seconds >= 1 || fail(err, "the timeout must be at least 1 s"))) ||
           fail_with_context(err, "for --worker-timeout");
}

bool executor_selection_read(ExecutorSelection *selection, const Arguments *arguments, const Graph *graph,
                             GError **err)
{
    const char *name =
        arguments_has_option(arguments, "executor") ? arguments_get_string(arguments, "executor") : "local";
    *selection = (ExecutorSelection){.lock_fd = -1,
                                     .options = {.name = name,
                                                 .worker_urls = arguments_get_values(arguments, "worker"),
                                                 .endpoint = graph->workflow->cluster_endpoint,
                                                 .builtins_version = graph->builtins_version}};
    if (!(selection->kind = find_executor_kind(name, err)) ||
        !read_worker_timeout(arguments, &selection->options.worker_timeout_seconds, err) ||
        !read_capacity_options(&selection->capacity, arguments, err))
        return false;
    selection->options.slot_count = selection->capacity.cpus;
    if (selection->kind->factory_name &&
        (!selection->kind->adds_local_cpus || !arguments_has_option(arguments, "jobs")))
        selection->capacity.cpus = 0;
    return selection->capacity.cpus > 0 || selection->kind->factory_name || *selection->options.worker_urls ||
           fail(err, "-j 0 leaves nowhere to run tasks; add --worker URL or --executor NAME");
}

void executor_selection_clear(ExecutorSelection *selection)
{
    capacity_clear(&selection->capacity);
}

static bool open_remote_executor(const char *factory_name, const ExecutorSelection *selection,
                                 const ExecutorContext *context, GPtrArray *executors, GError **err)
{
    raise_descriptor_limit(NETWORK_DESCRIPTOR_LIMIT);
    ExecutorFactory *factory = (ExecutorFactory *)network_module_load_symbol(factory_name, err);
    Executor *executor = factory ? factory(context, &selection->options, err) : NULL;
    if (executor)
        g_ptr_array_add(executors, executor);
    return executor;
}

bool executor_selection_open(void *user, const ExecutorContext *context, GPtrArray *executors, GError **err)
{
    const ExecutorSelection *selection = user;
    if (selection->options.endpoint && !selection->kind->factory_name && !*selection->options.worker_urls)
        context->on_notice(context->user,
                           "this run is local: the file's clusterEndpoint is contacted only with "
                           "--executor task-executor");
    if (selection->capacity.cpus > 0)
        g_ptr_array_add(executors, local_executor_new(context, &selection->capacity, selection->lock_fd));
    return (!*selection->options.worker_urls ||
            open_remote_executor("static_pool_open", selection, context, executors, err)) &&
           (!selection->kind->factory_name ||
            open_remote_executor(selection->kind->factory_name, selection, context, executors, err));
}
