#include "tasks/filtering/profile/agent_export.h"

#include "support/files.h"

#include <string.h>

#define FORMAT "xpflow-agents"
enum { VERSION = 1, MAX_AGENTS = 10000 };

bool agent_export_write(const AgentState *agent_state, const char *path, GError **err)
{
    static const char *const origin_names[AGENT_ORIGIN_COUNT] = {"example", "liked", "clone", "crossover",
                                                                 "mutation"};
    g_autoptr(GPtrArray) ranking = ecosystem_rank_agents(agent_state->ecosystem);
    json_t *agents = json_array();
    for (guint i = 0; i < ranking->len; i++) {
        const Agent *agent = ranking->pdata[i];
        json_array_append_new(agents,
                              json_pack("{s:i, s:f, s:s, s:o}", "cluster", (int)agent->cluster, "credit",
                                        agent->credit, "birth", origin_names[agent->origin], "keywords",
                                        vocabulary_to_json(agent_state->vocabulary, agent->keywords)));
    }
    json_auto_t *document = json_pack("{s:s, s:i, s:i, s:f, s:o}", "format", FORMAT, "version", VERSION,
                                      "generation", (int)agent_state->ecosystem->generation, "fitness",
                                      agent_state->ecosystem->fitness, "agents", agents);
    g_autofree char *text = json_dumps(document, JSON_INDENT(1) | JSON_REAL_PRECISION(4));
    return files_write(path, text, strlen(text), err);
}

static bool has_weights(json_t *keywords)
{
    const char *word = NULL;
    json_t *weight = NULL;
    json_object_foreach(keywords, word, weight)
        if (!(json_number_value(weight) > 0))
            return false;
    return json_object_size(keywords) > 0;
}

bool agent_export_read(const char *path, const char *text, json_t *examples, GError **err)
{
    json_error_t parse_error;
    json_auto_t *document = json_loads(text, 0, &parse_error);
    if (!document)
        return fail(err, "%s:%d:%d: %s", path, parse_error.line, parse_error.column, parse_error.text);
    const json_t *agents = json_object_get(document, "agents");
    if (!g_str_equal(get_string_field(document, "format"), FORMAT) || !json_is_array(agents))
        return fail(err,
                    "%s is not a pack of agents, as the task 'digest' writes; export bookmarks as HTML, and "
                    "history as CSV",
                    path);
    if (json_number_value(json_object_get(document, "version")) != VERSION)
        return fail(err, "%s is not of version %d, which is the one that this xpflow reads", path, VERSION);
    if (json_array_size(agents) > MAX_AGENTS)
        return fail(err, "%s has more than %d agents", path, MAX_AGENTS);
    for (size_t i = 0; i < json_array_size(agents); i++) {
        json_t *keywords = json_object_get(json_array_get(agents, i), "keywords");
        if (!has_weights(keywords))
            return fail(err, "%s: agent %zu needs \"keywords\", an object of words and their weights above 0",
                        path, i + 1);
        g_autofree char *canonical_json = json_dumps(keywords, JSON_COMPACT | JSON_SORT_KEYS),
                        *checksum = text_compute_checksum(canonical_json);
        json_array_append_new(examples, json_pack("{s:s, s:O}", "checksum", checksum, "keywords", keywords));
    }
    return true;
}
