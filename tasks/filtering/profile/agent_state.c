#include "tasks/filtering/profile/agent_state.h"

/* A larger batch of ratings is split into several generations. */
enum { MAX_FEEDBACK_PER_GENERATION = 20 };

/* An item whose feedback has not been applied to the agents yet. */
typedef struct {
    Keywords *keywords;
    char *source;
    Feedback feedback;
} PendingFeedback;

typedef struct {
    const History *history;
    AgentState *agent_state;
    GHashTable *pending; /* by item */
} Replay;

static void pending_free(void *data)
{
    PendingFeedback *pending = data;
    keywords_free(pending->keywords);
    g_free(pending->source);
    g_free(pending);
}

void agent_state_free(AgentState *agent_state)
{
    if (!agent_state)
        return;
    vocabulary_free(agent_state->vocabulary);
    ecosystem_free(agent_state->ecosystem);
    g_free(agent_state);
}

json_t *proposers_to_json(const Proposers *proposers)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < proposers->count; i++)
        json_array_append_new(list,
                              json_pack("[I, f]", (json_int_t)proposers->id[i], proposers->confidence[i]));
    return list;
}

static Proposers proposers_from_json(const json_t *list)
{
    Proposers proposers = {.count = (uint32_t)MIN(json_array_size(list), MAX_PROPOSERS)};
    for (uint32_t i = 0; i < proposers.count; i++) {
        proposers.id[i] = (uint32_t)json_integer_value(json_array_get(json_array_get(list, i), 0));
        proposers.confidence[i] = json_number_value(json_array_get(json_array_get(list, i), 1));
    }
    return proposers;
}

static void replay_item(const Replay *replay, const json_t *item)
{
    /* The words of unrated items are interned too, so that a later rating does not renumber the terms. */
    g_autoptr(Keywords) keywords =
        vocabulary_from_json(replay->agent_state->vocabulary, json_object_get(item, "keywords"));
    double value = 0;
    if (!history_get_feedback_value(replay->history, get_string_field(item, "id"), &value) || value == 0)
        return;
    PendingFeedback *pending = g_new(PendingFeedback, 1);
    pending->keywords = g_steal_pointer(&keywords);
    pending->source = g_strdup(get_string_field(item, "source"));
    pending->feedback = (Feedback){pending->keywords, pending->source,
                                   proposers_from_json(json_object_get(item, "proposers")), value};
    g_hash_table_insert(replay->pending, g_strdup(get_string_field(item, "id")), pending);
}

static void replay_feedback(const Replay *replay, const json_t *rows)
{
    g_autoptr(GPtrArray) consumed = g_ptr_array_new_with_free_func(pending_free);
    g_autofree Feedback *feedback = g_new(Feedback, json_array_size(rows) + 1);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        g_autofree char *item = NULL;
        PendingFeedback *pending = NULL;
        if (g_hash_table_steal_extended(replay->pending, get_string_field(json_array_get(rows, i), "item"),
                                        (gpointer *)&item, (gpointer *)&pending)) {
            feedback[consumed->len] = pending->feedback;
            g_ptr_array_add(consumed, pending);
        }
    }
    for (guint first = 0; first < consumed->len; first += MAX_FEEDBACK_PER_GENERATION)
        ecosystem_run_generation(replay->agent_state->ecosystem, feedback + first,
                                 MIN(MAX_FEEDBACK_PER_GENERATION, consumed->len - first));
}

static void replay_event(json_t *event, void *data)
{
    const Replay *replay = data;
    size_t i = 0;
    json_t *entry = NULL;
    json_array_foreach(json_object_get(event, "examples"), i, entry) {
        g_autoptr(Keywords) example =
            vocabulary_from_json(replay->agent_state->vocabulary, json_object_get(entry, "keywords"));
        ecosystem_add_example(replay->agent_state->ecosystem, example);
    }
    json_array_foreach(json_object_get(event, "items"), i, entry)
        replay_item(replay, entry);
    replay_feedback(replay, json_object_get(event, "feedback"));
}

AgentState *agent_state_rebuild(const EventLog *event_log, const History *history, const Settings *settings,
                                GError **err)
{
    EcosystemOptions options = ecosystem_options_from_settings(settings);
    g_autoptr(AgentState) agent_state = g_new(AgentState, 1);
    *agent_state = (AgentState){vocabulary_new(settings), ecosystem_new(&options)};
    g_autoptr(GHashTable) pending = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, pending_free);
    return event_log_replay_events(event_log, replay_event, &(Replay){history, agent_state, pending}, err)
               ? g_steal_pointer(&agent_state)
               : NULL;
}
