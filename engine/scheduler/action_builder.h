/* action_builder.h: turns an instance into its action. */
#pragma once

#include "engine/cache/action_cache.h"
#include "engine/remote/url_inputs.h"
#include "engine/scheduler/environment_set.h"
#include "engine/search/search_set.h"
#include "engine/workflow/graph.h"

typedef struct {
    const Graph *graph;
    const char *root;
    const Result *const *results; /* for each instance; a NULL one, or a NULL array, gives zero digests */
    ActionCache *cache;           /* decides the inputs that are side outputs; or NULL */
    Store *store;                 /* has the contents of those; set with `cache` */
    EnvironmentSet *environments; /* NULL leaves them out, which gives no usable key */
    SearchSet *searches;          /* supplies the tables of searches; or NULL */
    UrlInputs *url_inputs;        /* if NULL, only the lock file is read */
} ActionContext;

/* Everything in it lives in `arena`. It starts zeroed, and can be used again. */
typedef struct {
    Arena arena;
    GString *text;
    GByteArray *sources; /* the files that the instance's inputs name, as entries */
    Action action;
    Digest key;
    uint32_t *producers; /* for each of the action's files, the instance that produces it, or NONE */
    uint32_t instance;
    IndexList missing; /* the gathered instances that it goes on without */
} BuiltAction;

/* Frees `text`, which is large for a large gather, and keeps the action. */
void built_action_trim(BuiltAction *built_action);
void built_action_clear(BuiltAction *built_action);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BuiltAction, built_action_clear)

/* Sets `plan->sources`. Without `validator` it reads no contents, and `must_exist` may be false. */
bool resolve_file_inputs(BuiltAction *built_action, const ActionContext *action_context, uint32_t instance,
                         DependencyValidator *validator, bool must_exist, GError **err);

/* Sets the rest from `sources`. It accesses no file. */
bool build_action(BuiltAction *built_action, const ActionContext *action_context, uint32_t instance,
                  EntryReader sources, GError **err);
/* Both steps, for the key alone: outputs of other tasks get no `source`. */
bool compute_instance_key(BuiltAction *built_action, const ActionContext *action_context, uint32_t instance,
                          DependencyValidator *validator, bool must_exist, GError **err);
/* JSON with, for each file of the action, the id of the result that produced it or else its path. Objects
 * follow, for the outputs that gave late values and for the missing instances. */
char *built_action_format_origins(const BuiltAction *built_action, const ActionContext *action_context);
/* The command in human-readable form, with the source path of each input and the outputs in `directory`. */
char *format_instance_command(const ActionContext *action_context, uint32_t instance, EntryReader sources,
                              const char *directory);

/* Appends the directory of the instance's published results. */
void append_output_directory(const Graph *graph, uint32_t instance, GString *out);

static inline EntryReader built_action_get_sources(const BuiltAction *built_action)
{
    return (EntryReader){built_action->sources->data, built_action->sources->len};
}

/* The tags of `sources`: a path, the first match of a pattern, a later one, and the text of a config input.
 */
enum { SOURCE_PATH = '.', SOURCE_FIRST_MATCH = '*', SOURCE_NEXT_MATCH = '+', SOURCE_CONFIG = '=' };
