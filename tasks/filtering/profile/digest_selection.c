#include "tasks/filtering/profile/digest_selection.h"

#include "tasks/filtering/agents/auction.h"
#include "tasks/filtering/documents/sources.h"
#include "tasks/filtering/profile/change_detection.h"

enum {
    MAX_SUMMARY_LENGTH = 280,
    REASON_WORD_COUNT = 5,
    TOPIC_WORD_COUNT = 3,
    MAX_LISTED_INTERESTS = 8,
    ID_DIGITS = 9
};

typedef struct {
    const AgentState *agent_state;
    const DocumentIndex *document_index;
    const GPtrArray *documents;
    const char *event_log_id;
    uint32_t number;
    json_t *items;
} DigestSelection;

json_t *digest_serialize_document(const Document *document, const Vocabulary *vocabulary,
                                  const Keywords *keywords)
{
    return json_pack("{s:s*, s:s*, s:s, s:s, s:o}", "url", document->url, "alias",
                     g_strcmp0(document->redirect_url, document->url) ? document->redirect_url : NULL,
                     "checksum", document->checksum, "title", document->title, "keywords",
                     vocabulary_to_json(vocabulary, keywords));
}

void digest_plan_searches(const AgentState *agent_state, const GPtrArray *sources, uint32_t count,
                          GPtrArray *queries, Rng *rng)
{
    g_autoptr(GPtrArray) endpoints = g_ptr_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < sources->len; i++) {
        Source *source = sources->pdata[i];
        if (source->is_search) {
            g_ptr_array_add(endpoints, source);
            g_ptr_array_add(names, source->name);
        }
    }
    /* Cluster leaders send their queries before the other agents. */
    g_autoptr(GPtrArray) agents = ecosystem_list_cluster_leaders(agent_state->ecosystem);
    g_ptr_array_extend_and_steal(agents, ecosystem_rank_agents(agent_state->ecosystem));
    g_autoptr(GHashTable) sent = g_hash_table_new(g_str_hash, g_str_equal);
    const Discovery *discovery = agent_state->ecosystem->discovery;
    for (guint i = 0; endpoints->len > 0 && i < agents->len && queries->len < count; i++) {
        const Keywords *request = ((const Agent *)agents->pdata[i])->keywords;
        const Source *endpoint = endpoints->pdata[discovery_select_endpoint(
            discovery, (const char *const *)names->pdata, names->len, request, rng)];
        g_autofree char *query = vocabulary_join_top_words(
            agent_state->vocabulary, request, discovery_get_query_length(discovery, endpoint->name), " ");
        g_autoptr(Source) search = source_new_query(endpoint, query);
        if (g_hash_table_contains(sent, search->location))
            continue;
        g_hash_table_add(sent, search->location);
        g_ptr_array_add(queries, g_steal_pointer(&search));
    }
}

static json_t *format_top_words(const AgentState *agent_state, const Keywords *keywords, uint32_t word_count)
{
    g_autofree char *text = vocabulary_join_top_words(agent_state->vocabulary, keywords, word_count, ", ");
    return json_string(text);
}

static json_t *format_topic_name(const AgentState *agent_state, uint32_t cluster)
{
    g_autoptr(Keywords) topic = ecosystem_compute_centroid(agent_state->ecosystem, cluster);
    return format_top_words(agent_state, topic, TOPIC_WORD_COUNT);
}

/* Returns the item, which `selection` owns. */
static json_t *add_item(const DigestSelection *selection, uint32_t row, const char *reason, const char *text)
{
    const Document *document = selection->documents->pdata[row];
    g_autoptr(Keywords) keywords = keywords_from_document(selection->document_index->vectors, row);
    g_autofree char *item_key = g_strdup_printf("%s %u %u", selection->event_log_id, selection->number, row);
    /* The prefix "d" prevents spreadsheets from parsing the id as a number. */
    g_autofree char *digits = text_compute_checksum(item_key),
                    *id = g_strdup_printf("d%.*s", ID_DIGITS, digits);
    g_autofree char *summary = text_format_excerpt(text, MAX_SUMMARY_LENGTH);
    json_t *item = json_pack("{s:s, s:s, s:s, s:s}", "id", id, "why", reason, "source", document->source,
                             "summary", summary);
    json_object_update_new(item,
                           digest_serialize_document(document, selection->agent_state->vocabulary, keywords));
    json_array_append_new(selection->items, item);
    return item;
}

static void add_selected_item(const DigestSelection *selection, const SelectedDocument *selected)
{
    const char *reason = selected->agent                                  ? "match"
                         : selection->agent_state->ecosystem->agents->len ? "explore"
                                                                          : "start";
    json_t *item = add_item(selection, selected->document, reason,
                            ((const Document *)selection->documents->pdata[selected->document])->text);
    if (!selected->agent)
        return;
    g_autoptr(Keywords) document = keywords_from_row(selection->document_index->vectors, selected->document);
    g_autoptr(Keywords) shared = keywords_multiply_elementwise(selected->agent->keywords, document);
    json_object_set_new(item, "topic", format_topic_name(selection->agent_state, selected->agent->cluster));
    json_object_set_new(item, "shared", format_top_words(selection->agent_state, shared, REASON_WORD_COUNT));
    json_object_set_new(item, "proposers", proposers_to_json(&selected->proposers));
}

/* Adds the watched pages that have changed. Returns the snapshots of changed and newly watched pages. */
static json_t *add_changed_pages(const DigestSelection *selection, const History *history, bool *is_excluded)
{
    json_t *records = json_array();
    g_autoptr(GHashTable) watched = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint row = 0; row < selection->documents->len; row++) {
        const Document *page = selection->documents->pdata[row];
        if (!page->is_watched || !g_hash_table_add(watched, page->url))
            continue;
        const json_t *previous = json_object_get(history->watched, page->url);
        if (g_str_equal(get_string_field(previous, "checksum"), page->checksum))
            continue;
        json_array_append_new(records, change_detection_create_snapshot(page));
        g_autofree char *added_text = previous ? change_detection_find_added_text(page, previous) : NULL;
        if (added_text)
            add_item(selection, row, *added_text ? "changed" : "shortened", added_text);
    }
    for (guint row = 0; row < selection->documents->len; row++) {
        const char *url = ((const Document *)selection->documents->pdata[row])->url;
        is_excluded[row] = url && g_hash_table_contains(watched, url);
    }
    return records;
}

static json_t *list_interests(const AgentState *agent_state)
{
    g_autoptr(GPtrArray) leaders = ecosystem_list_cluster_leaders(agent_state->ecosystem);
    json_t *interests = json_array();
    for (guint i = 0; i < MIN(leaders->len, MAX_LISTED_INTERESTS); i++)
        json_array_append_new(interests,
                              format_topic_name(agent_state, ((const Agent *)leaders->pdata[i])->cluster));
    return interests;
}

json_t *digest_select_items(const AgentState *agent_state, const History *history, const char *event_log_id,
                            const GPtrArray *documents, uint32_t size, Rng *rng)
{
    g_autoptr(DocumentIndex) document_index =
        document_index_new(documents, vocabulary_compute_tf_idf(agent_state->vocabulary, documents));
    DigestSelection selection = {
        agent_state, document_index, documents, event_log_id, history->digest_count + 1, json_array()};
    g_autofree bool *is_excluded = g_new0(bool, document_index->count + 1);
    json_t *watched = add_changed_pages(&selection, history, is_excluded);
    int candidate_count = 0;
    for (uint32_t row = 0; row < document_index->count; row++)
        candidate_count += !is_excluded[row];
    g_autoptr(GArray) selected_documents =
        auction_run(agent_state->ecosystem, document_index, is_excluded, size, rng);
    for (guint i = 0; i < selected_documents->len; i++)
        add_selected_item(&selection, &g_array_index(selected_documents, SelectedDocument, i));
    return json_pack("{s:o*, s:i, s:i, s:o, s:o, s:o}", "digest",
                     json_array_size(selection.items) ? json_integer(selection.number) : NULL, "candidates",
                     candidate_count, "opinions", (int)json_object_size(history->feedback), "interests",
                     list_interests(agent_state), "items", selection.items, "watched", watched);
}
