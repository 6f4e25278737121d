#include "tasks/filtering/agents/auction.h"
#include "tasks/filtering/agents/reproduction.h"
#include "tasks/filtering/agents/vocabulary.h"
#include "tests/support/test.h"

/* Equal weights on `count` terms from `first` on. */
static Keywords *create_keywords(uint32_t first, uint32_t count)
{
    Keywords *keywords = keywords_new(count);
    for (uint32_t i = 0; i < count; i++)
        keywords_append(keywords, first + i, 1 / sqrt(count));
    return register_cleanup(keywords, (GDestroyNotify)keywords_free);
}

static Ecosystem *create_ecosystem(EcosystemOptions options)
{
    options.max_agents = 12;
    options.max_keywords = 20;
    return register_cleanup(ecosystem_new(&options), (GDestroyNotify)ecosystem_free);
}

static Agent *add_example_agent(Ecosystem *ecosystem, const Keywords *example)
{
    ecosystem_add_example(ecosystem, example);
    return ecosystem->agents->pdata[ecosystem->agents->len - 1];
}

static void apply_feedback(Ecosystem *ecosystem, const Agent *agent, double confidence, double value)
{
    g_autoptr(Keywords) document = sparse_copy(agent->keywords);
    ecosystem_run_generation(ecosystem, &(Feedback){document, "wire", {1, {agent->id}, {confidence}}, value},
                             1);
}

TEST(credit_is_in_proportion_to_confidence_and_shared_with_the_discovery_agent)
{
    Ecosystem *ecosystem = create_ecosystem((EcosystemOptions){.share = 0.25});
    const Agent *low_confidence = add_example_agent(ecosystem, create_keywords(0, 4)),
                *high_confidence = add_example_agent(ecosystem, create_keywords(10, 4));
    apply_feedback(ecosystem, low_confidence, 0.1, 1);
    apply_feedback(ecosystem, high_confidence, 0.2, 1);
    double gain = low_confidence->credit - INITIAL_CREDIT;
    CHECK(gain > 0);
    CHECK_NEAR(high_confidence->credit - INITIAL_CREDIT, 2 * gain, 1e-12);
    CHECK_NEAR(discovery_get_credit(ecosystem->discovery, "wire"), 3 * gain / 0.75 * 0.25, 1e-12);
    apply_feedback(ecosystem, low_confidence, 0.1, -1);
    CHECK(low_confidence->credit <= INITIAL_CREDIT);
}

TEST(agents_that_propose_one_document_pay_a_penalty)
{
    Ecosystem *ecosystem = create_ecosystem((EcosystemOptions){.duplicate_penalty = 0.125});
    const Agent *a = add_example_agent(ecosystem, create_keywords(0, 4)),
                *b = add_example_agent(ecosystem, create_keywords(1, 4)),
                *sole_proposer = add_example_agent(ecosystem, create_keywords(9, 4));
    ecosystem_run_generation(
        ecosystem, &(Feedback){create_keywords(0, 5), "wire", {2, {a->id, b->id}, {0.2, 0.2}}, 1}, 1);
    apply_feedback(ecosystem, sole_proposer, 0.2, 1);
    CHECK_NEAR(a->credit, sole_proposer->credit - 0.125, 1e-12);
    CHECK_NEAR(b->credit, a->credit, 0);
}

TEST(rent_evicts_idle_agents_but_only_negative_feedback_removes_a_cluster)
{
    Ecosystem *ecosystem = create_ecosystem((EcosystemOptions){.rent = 1});
    const Agent *rewarded = add_example_agent(ecosystem, create_keywords(0, 4)),
                *idle = add_example_agent(ecosystem, create_keywords(1, 4)),
                *other_cluster = add_example_agent(ecosystem, create_keywords(50, 4));
    CHECK(idle->cluster == rewarded->cluster && other_cluster->cluster != rewarded->cluster);
    for (int round = 0; round < 30; round++)
        apply_feedback(ecosystem, rewarded, 0.2, 1);
    CHECK_INT(ecosystem->agents->len, 2);
    CHECK(ecosystem->agents->pdata[1] == other_cluster);
    apply_feedback(ecosystem, other_cluster, 0.5, -1);
    CHECK_INT(ecosystem->agents->len, 1);
}

TEST(reproduction_rates_increase_when_fitness_is_low_or_decreasing)
{
    ReproductionRates increasing = reproduction_compute_rates(0.7, 0.6),
                      decreasing = reproduction_compute_rates(0.7, 0.8),
                      low = reproduction_compute_rates(0.2, 0.1);
    CHECK(decreasing.crossover > increasing.crossover && decreasing.turnover > increasing.turnover &&
          decreasing.mutation > increasing.mutation);
    CHECK(low.crossover > increasing.crossover);
}

TEST(crossover_swaps_one_inner_segment_and_preserves_weights)
{
    Rng rng = rng_from_seed(3, 0);
    for (int trial = 0; trial < 200; trial++) {
        g_autoptr(Keywords) a = keywords_new(10), b = keywords_new(10);
        for (uint32_t term = 0; term < 10; term++) {
            keywords_append(a, term, 1);
            keywords_append(b, term, 2);
        }
        reproduction_cross_keywords(&a, &b, &rng);
        int cut_count = 0;
        for (int i = 0; i < 10; i++) {
            CHECK_NEAR(a->value[i] + b->value[i], 3, 0);
            cut_count += i > 0 && a->value[i] != a->value[i - 1];
        }
        CHECK_INT(cut_count, 2);
    }
}

TEST(population_invariants_are_preserved_under_random_feedback)
{
    Ecosystem *ecosystem =
        create_ecosystem((EcosystemOptions){.rent = 0.1, .share = 0.2, .is_evolution_enabled = true});
    Rng rng = rng_from_seed(4, 0);
    for (int round = 0; round < 300; round++) {
        Feedback feedback[5];
        for (int i = 0; i < 5; i++)
            feedback[i] = (Feedback){create_keywords(rng_next_bounded(&rng, 100), rng_next_bounded(&rng, 30)),
                                     "wire",
                                     {0},
                                     rng_next_uniform(&rng) * 2 - 0.6};
        ecosystem_run_generation(ecosystem, feedback, 5);
        CHECK(ecosystem->agents->len <= 12);
        for (guint i = 0; i < ecosystem->agents->len; i++) {
            const Agent *agent = ecosystem->agents->pdata[i];
            CHECK(agent->credit > 0 && keywords_get_count(agent->keywords) <= 20);
            CHECK_NEAR(keywords_compute_dot_product(agent->keywords, agent->keywords), 1, 1e-9);
        }
    }
    for (AgentOrigin origin = AGENT_ORIGIN_LIKED; origin < AGENT_ORIGIN_COUNT; origin++)
        CHECK_THAT(ecosystem->origin_counts[origin] > 0, "no birth of kind %d", origin);
}

TEST(discovery_agents_learn_which_endpoint_serves_which_request)
{
    Discovery *discovery = register_cleanup(discovery_new(), (GDestroyNotify)discovery_free);
    const char *const endpoints[] = {"law", "sport", "spam"};
    const Keywords *requests[] = {create_keywords(0, 5), create_keywords(10, 5)};
    Rng rng = rng_from_seed(5, 0);
    int match_count = 0;
    for (size_t round = 0; round < 200; round++) {
        size_t topic = round % 2,
               selected_index = discovery_select_endpoint(discovery, endpoints, 3, requests[topic], &rng);
        discovery_pay_agent(discovery, endpoints[selected_index], requests[topic],
                            selected_index == topic ? 0.1 : -0.1);
        match_count += selected_index == topic;
    }
    CHECK(match_count > 160);
    CHECK_NEAR(discovery_get_credit(discovery, "spam"), -0.5, 1e-9);
    discovery_collect_rent(discovery, 0.01, &rng);
    CHECK_NEAR(discovery_get_credit(discovery, "spam"), 0, 0);
}

static Vocabulary *create_english_vocabulary(void)
{
    g_autoptr(GHashTable) supplied = g_hash_table_new(g_str_hash, g_str_equal);
    const char *invalid_key = NULL;
    g_autoptr(Settings) settings = settings_new(vocabulary_params, supplied, NULL, &invalid_key, NULL);
    return register_cleanup(vocabulary_new(settings), (GDestroyNotify)vocabulary_free);
}

static GPtrArray *documents_new(void)
{
    return register_cleanup(g_ptr_array_new_with_free_func((GDestroyNotify)document_free),
                            (GDestroyNotify)g_ptr_array_unref);
}

TEST(title_terms_and_rare_terms_have_higher_weights)
{
    Vocabulary *vocabulary = create_english_vocabulary();
    GPtrArray *documents = documents_new();
    g_ptr_array_add(documents, document_new("Attitude", "Agents are running, in 1997"));
    g_ptr_array_add(documents, document_new("An agent", ""));
    g_autoptr(Sparse) vectors = vocabulary_compute_tf_idf(vocabulary, documents);
    g_autoptr(Keywords) first = keywords_from_row(vectors, 0);
    json_auto_t *words = vocabulary_to_json(vocabulary, first);
    double common = json_real_value(json_object_get(words, "agents")),
           rare = json_real_value(json_object_get(words, "running"));
    CHECK_INT(json_object_size(words), 3);
    CHECK_NEAR(rare / common, 1 + log(3.0 / 2), 1e-12);
    CHECK_NEAR(json_real_value(json_object_get(words, "attitude")) / rare, 1 + log(3), 1e-12);
    g_autoptr(Keywords) round_trip = vocabulary_from_json(vocabulary, words);
    CHECK_NEAR(keywords_compute_dot_product(first, round_trip), 1, 1e-12);
}

TEST(low_credit_cluster_wins_at_least_one_slot)
{
    GPtrArray *documents = documents_new();
    for (int i = 0; i < 40; i++) {
        Document *document = document_new(i < 20 ? "sailing" : "baking", "");
        document->source = g_strdup("wire");
        g_ptr_array_add(documents, document);
    }
    g_autoptr(DocumentIndex) document_index =
        document_index_new(documents, vocabulary_compute_tf_idf(create_english_vocabulary(), documents));
    Ecosystem *ecosystem = create_ecosystem((EcosystemOptions){0});
    add_example_agent(ecosystem, create_keywords(0, 1))->credit = 2;
    add_example_agent(ecosystem, create_keywords(1, 1));
    bool is_shown[40] = {0};
    Rng rng = rng_from_seed(6, 0);
    g_autoptr(GArray) selected_documents = auction_run(ecosystem, document_index, is_shown, 10, &rng);
    int baking_count = 0;
    for (guint i = 0; i < selected_documents->len; i++)
        baking_count += g_array_index(selected_documents, SelectedDocument, i).document >= 20;
    CHECK(selected_documents->len == 10 && baking_count >= 1 && baking_count < 5);
}
