#include "tasks/filtering/agents/ecosystem.h"

#include "tasks/filtering/agents/reproduction.h"

#include <math.h>

/* Caps credit, so that a few dislikes remove even a long-successful agent. */
#define MAX_CREDIT 2.0
/* Credit for one liked document at full confidence. A dislike costs more. */
#define LIKE_REWARD 3.0
#define DISLIKE_PENALTY 8.0
/* The minimum cosine similarity between an agent and a document of its topic. */
#define MIN_TOPIC_SIMILARITY 0.08
/* The weights of one document's feedback in the global fitness, and of one generation in the aversion. */
#define FITNESS_STEP 0.15
#define AVERSION_STEP 0.7
#define INITIAL_FITNESS 0.8

/* The setting `rent` applies to a generation with feedback on this many documents. */
enum { FEEDBACK_PER_GENERATION = 10, MAX_LIKED_DOCUMENTS = 20, MAX_AVERSION_KEYWORDS = 1000 };

const ParamSpec ecosystem_params[] = {
    {.name = "population",
     .type = PARAM_INT,
     .default_value = "40",
     .min = 4,
     .max = 1000,
     .help = "maximum number of filtering agents"},
    {.name = "keywords",
     .type = PARAM_INT,
     .default_value = "150",
     .min = 3,
     .max = 1000,
     .help = "maximum number of keywords in an agent"},
    {.name = "rent",
     .type = PARAM_REAL,
     .default_value = "0.1",
     .max = 1,
     .help = "credit that an agent pays for each ten documents rated; it starts with 1"},
    {.name = "share",
     .type = PARAM_REAL,
     .default_value = "0.2",
     .max = 1,
     .help = "fraction of a filtering agent's credit that it pays to the discovery agent"},
    {.name = "duplicate_penalty",
     .type = PARAM_REAL,
     .default_value = "0.05",
     .max = 1,
     .help = "credit that agents lose for proposing the same document"},
    {.name = "exploration",
     .type = PARAM_REAL,
     .default_value = "0.8",
     .max = 1,
     .help = "fraction of a digest used for new topics at zero fitness; decreases as fitness increases"},
    {0},
};

EcosystemOptions ecosystem_options_from_settings(const Settings *settings)
{
    return (EcosystemOptions){.max_agents = (uint32_t)settings_get_int(settings, "population"),
                              .max_keywords = (uint32_t)settings_get_int(settings, "keywords"),
                              .rent = settings_get_double(settings, "rent"),
                              .share = settings_get_double(settings, "share"),
                              .duplicate_penalty = settings_get_double(settings, "duplicate_penalty"),
                              .exploration = settings_get_double(settings, "exploration"),
                              .is_evolution_enabled = true,
                              .seed = (uint64_t)settings_get_int(settings, "seed")};
}

static void agent_free(void *agent)
{
    keywords_free(((Agent *)agent)->keywords);
    g_free(agent);
}

Ecosystem *ecosystem_new(const EcosystemOptions *options)
{
    Ecosystem *ecosystem = g_new(Ecosystem, 1);
    *ecosystem = (Ecosystem){.options = *options,
                             .agents = g_ptr_array_new_with_free_func(agent_free),
                             .discovery = discovery_new(),
                             .liked = g_ptr_array_new_with_free_func((GDestroyNotify)keywords_free),
                             .aversion = keywords_new(0),
                             .fitness = INITIAL_FITNESS,
                             .rng = rng_from_seed(options->seed, 0)};
    return ecosystem;
}

void ecosystem_free(Ecosystem *ecosystem)
{
    if (!ecosystem)
        return;
    g_ptr_array_unref(ecosystem->agents);
    discovery_free(ecosystem->discovery);
    g_ptr_array_unref(ecosystem->liked);
    keywords_free(ecosystem->aversion);
    g_free(ecosystem);
}

void ecosystem_add_agent(Ecosystem *ecosystem, Keywords *keywords, uint32_t cluster, double credit,
                         AgentOrigin origin)
{
    keywords_prune_and_normalize(keywords, ecosystem->options.max_keywords);
    uint64_t id = rng_next(&ecosystem->rng);
    for (uint32_t i = 0; i < keywords_get_count(keywords); i++)
        id = rng_mix_bits(id + keywords->column[i]);
    Agent agent = {keywords, (uint32_t)id, cluster, credit, origin};
    g_ptr_array_add(ecosystem->agents, g_memdup2(&agent, sizeof agent));
    ecosystem->origin_counts[origin]++;
}

/* NULL if none shares a keyword with the document. */
static Agent *find_nearest_agent(const Ecosystem *ecosystem, const Keywords *document, double *cosine)
{
    Agent *nearest = NULL;
    *cosine = 0;
    for (guint i = 0; i < ecosystem->agents->len; i++) {
        Agent *agent = ecosystem->agents->pdata[i];
        double dot = keywords_compute_dot_product(agent->keywords, document);
        if (dot > *cosine) {
            *cosine = dot;
            nearest = agent;
        }
    }
    return nearest;
}

static void create_agent(Ecosystem *ecosystem, const Keywords *document, AgentOrigin origin)
{
    double cosine = 0;
    const Agent *nearest = find_nearest_agent(ecosystem, document, &cosine);
    uint32_t cluster =
        nearest && cosine >= MIN_TOPIC_SIMILARITY ? nearest->cluster : ++ecosystem->last_cluster_id;
    if (keywords_get_count(document) > 0)
        ecosystem_add_agent(ecosystem, sparse_copy(document), cluster, INITIAL_CREDIT, origin);
}

static uint32_t count_cluster_agents(const Ecosystem *ecosystem, uint32_t cluster)
{
    uint32_t size = 0;
    for (guint i = 0; i < ecosystem->agents->len; i++)
        size += ((const Agent *)ecosystem->agents->pdata[i])->cluster == cluster;
    return size;
}

/* Evicts the agents with the lowest credit, discounted by cluster size so that one cluster cannot displace
 * the others. */
static void evict_excess_agents(Ecosystem *ecosystem)
{
    while (ecosystem->agents->len > ecosystem->options.max_agents) {
        guint worst_index = 0;
        double min_score = INFINITY;
        for (guint i = 0; i < ecosystem->agents->len; i++) {
            const Agent *agent = ecosystem->agents->pdata[i];
            double score = agent->credit / sqrt(count_cluster_agents(ecosystem, agent->cluster));
            if (score < min_score) {
                min_score = score;
                worst_index = i;
            }
        }
        g_ptr_array_remove_index(ecosystem->agents, worst_index);
    }
}

void ecosystem_add_example(Ecosystem *ecosystem, const Keywords *example)
{
    double cosine = 0;
    Agent *nearest = find_nearest_agent(ecosystem, example, &cosine);
    if (ecosystem->agents->len < ecosystem->options.max_agents || cosine < MIN_TOPIC_SIMILARITY) {
        create_agent(ecosystem, example, AGENT_ORIGIN_EXAMPLE);
        evict_excess_agents(ecosystem);
        return;
    }
    keywords_add_scaled(&nearest->keywords, 1, example, 0.5);
    keywords_prune_and_normalize(nearest->keywords, ecosystem->options.max_keywords);
    nearest->credit = MAX(nearest->credit, INITIAL_CREDIT);
}

Keywords *ecosystem_compute_centroid(const Ecosystem *ecosystem, uint32_t cluster)
{
    Keywords *centroid = keywords_new(0);
    for (guint i = 0; i < ecosystem->agents->len; i++) {
        const Agent *agent = ecosystem->agents->pdata[i];
        if (agent->cluster == cluster)
            keywords_add_scaled(&centroid, 1, agent->keywords, 1);
    }
    vectors_normalize_rows(centroid);
    return centroid;
}

static int compare_credit_descending(const void *a, const void *b)
{
    double left = (*(Agent *const *)a)->credit, right = (*(Agent *const *)b)->credit;
    return (left < right) - (left > right);
}

GPtrArray *ecosystem_rank_agents(const Ecosystem *ecosystem)
{
    GPtrArray *ranking = g_ptr_array_new();
    g_ptr_array_extend(ranking, ecosystem->agents, NULL, NULL);
    g_ptr_array_sort(ranking, compare_credit_descending);
    return ranking;
}

GPtrArray *ecosystem_list_cluster_leaders(const Ecosystem *ecosystem)
{
    g_autoptr(GPtrArray) ranking = ecosystem_rank_agents(ecosystem);
    g_autoptr(GHashTable) seen_clusters = g_hash_table_new(NULL, NULL);
    GPtrArray *leaders = g_ptr_array_new();
    for (guint i = 0; i < ranking->len; i++)
        if (g_hash_table_add(seen_clusters, GUINT_TO_POINTER(((const Agent *)ranking->pdata[i])->cluster)))
            g_ptr_array_add(leaders, ranking->pdata[i]);
    return leaders;
}

static Agent *find_agent(const Ecosystem *ecosystem, uint32_t id)
{
    for (guint i = 0; i < ecosystem->agents->len; i++)
        if (((const Agent *)ecosystem->agents->pdata[i])->id == id)
            return ecosystem->agents->pdata[i];
    return NULL;
}

static void pay_agent(const Ecosystem *ecosystem, Agent *agent, double confidence, const Feedback *feedback)
{
    double amount = feedback->value * confidence * (feedback->value > 0 ? LIKE_REWARD : DISLIKE_PENALTY);
    double share = ecosystem->options.share * amount;
    double penalty = feedback->proposers.count > 1 ? ecosystem->options.duplicate_penalty : 0;
    agent->credit = MIN(MAX_CREDIT, agent->credit + amount - share - penalty);
    discovery_pay_agent(ecosystem->discovery, feedback->source, agent->keywords, share);
}

/* Returns true if at least one proposer still exists and was paid. */
static bool pay_proposers(const Ecosystem *ecosystem, const Feedback *feedback)
{
    bool is_paid = false;
    for (uint32_t i = 0; i < feedback->proposers.count; i++) {
        Agent *agent = find_agent(ecosystem, feedback->proposers.id[i]);
        if (agent)
            pay_agent(ecosystem, agent, feedback->proposers.confidence[i], feedback);
        is_paid |= agent != NULL;
    }
    return is_paid;
}

static void apply_feedback(Ecosystem *ecosystem, const Feedback *feedback)
{
    /* Feedback on an exploration item, or on an old digest, is credited to the nearest current agent. */
    if (!pay_proposers(ecosystem, feedback)) {
        double cosine = 0;
        Agent *nearest = find_nearest_agent(ecosystem, feedback->document, &cosine);
        if (nearest && cosine >= MIN_TOPIC_SIMILARITY)
            pay_agent(ecosystem, nearest, cosine, feedback);
        if (feedback->value > 0)
            create_agent(ecosystem, feedback->document, AGENT_ORIGIN_LIKED);
    }
    ecosystem->fitness += FITNESS_STEP * ((feedback->value + 1) / 2 - ecosystem->fitness);
    keywords_add_scaled(&ecosystem->aversion, 1, feedback->document, -feedback->value);
    if (feedback->value > 0)
        g_ptr_array_add(ecosystem->liked, sparse_copy(feedback->document));
    if (ecosystem->liked->len > MAX_LIKED_DOCUMENTS)
        g_ptr_array_remove_index(ecosystem->liked, 0);
}

/* Rent alone never evicts a cluster leader, so an interest persists while no documents match it. */
static void collect_rent(const Ecosystem *ecosystem, double rent)
{
    g_autoptr(GPtrArray) leaders = ecosystem_list_cluster_leaders(ecosystem);
    for (guint i = ecosystem->agents->len; i-- > 0;) {
        Agent *agent = ecosystem->agents->pdata[i];
        double min_credit =
            g_ptr_array_find(leaders, agent, NULL) ? MIN(agent->credit, INITIAL_CREDIT / 2) : 0;
        agent->credit = MAX(min_credit, agent->credit - rent);
        if (agent->credit <= 0)
            g_ptr_array_remove_index(ecosystem->agents, i);
    }
}

void ecosystem_run_generation(Ecosystem *ecosystem, const Feedback *feedback, size_t count)
{
    if (count == 0)
        return;
    /* Elapsed time is proportional to the feedback count, so an inactive reader's agents are retained. */
    double elapsed = MIN(1, (double)count / FEEDBACK_PER_GENERATION);
    ecosystem->previous_fitness = ecosystem->fitness;
    for (uint32_t i = 0; i < keywords_get_count(ecosystem->aversion); i++)
        ecosystem->aversion->value[i] *= 1 - AVERSION_STEP * elapsed;
    for (size_t i = 0; i < count; i++)
        apply_feedback(ecosystem, &feedback[i]);
    keywords_retain_top_k(ecosystem->aversion, MAX_AVERSION_KEYWORDS);
    collect_rent(ecosystem, ecosystem->options.rent * elapsed);
    discovery_collect_rent(ecosystem->discovery, ecosystem->options.rent * ecosystem->options.share * elapsed,
                           ecosystem->options.is_evolution_enabled ? &ecosystem->rng : NULL);
    if (ecosystem->options.is_evolution_enabled)
        reproduction_add_offspring(ecosystem, elapsed);
    evict_excess_agents(ecosystem);
    ecosystem->generation++;
}
