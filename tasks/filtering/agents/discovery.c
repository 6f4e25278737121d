#include "tasks/filtering/agents/discovery.h"

#include "tasks/io/ids.h"

#include <math.h>
#include <string.h>

/* The maximum deviation of trust from 1, so that a strong match from a low-trust source is still shown. */
#define TRUST_RANGE 0.3
/* The factor by which an agent's experience decays at each payment. */
#define EXPERIENCE_DECAY 0.95
#define MIN_CREDIT (-0.5)
#define MAX_CREDIT 1.0
#define EXPLORATION_RATE 0.2

enum { MAX_EXPERIENCE_KEYWORDS = 300, INITIAL_QUERY_LENGTH = 3, MAX_QUERY_LENGTH = 6 };

typedef struct {
    Keywords *experience; /* the requests that it served, each weighted by the payment */
    double credit;
    uint32_t query_length;
} DiscoveryAgent;

struct Discovery {
    Ids *sources;
    GArray *agents;
};

static void agent_clear(void *agent)
{
    keywords_free(((DiscoveryAgent *)agent)->experience);
}

Discovery *discovery_new(void)
{
    Discovery *discovery = g_new(Discovery, 1);
    *discovery = (Discovery){ids_new(), g_array_new(FALSE, FALSE, sizeof(DiscoveryAgent))};
    g_array_set_clear_func(discovery->agents, agent_clear);
    return discovery;
}

void discovery_free(Discovery *discovery)
{
    ids_free(discovery->sources);
    g_array_unref(discovery->agents);
    g_free(discovery);
}

static DiscoveryAgent *get_agent(const Discovery *discovery, uint32_t index)
{
    return index == ID_NONE ? NULL : &g_array_index(discovery->agents, DiscoveryAgent, index);
}

static const DiscoveryAgent *find_agent(const Discovery *discovery, const char *source)
{
    return get_agent(discovery, ids_find(discovery->sources, source, strlen(source)));
}

void discovery_pay_agent(Discovery *discovery, const char *source, const Keywords *request, double payment)
{
    uint32_t index = ids_intern(discovery->sources, source, strlen(source));
    if (index == discovery->agents->len)
        g_array_append_vals(discovery->agents, &(DiscoveryAgent){keywords_new(0), 0, INITIAL_QUERY_LENGTH},
                            1);
    DiscoveryAgent *agent = &g_array_index(discovery->agents, DiscoveryAgent, index);
    agent->credit = CLAMP(agent->credit + payment, MIN_CREDIT, MAX_CREDIT);
    keywords_add_scaled(&agent->experience, EXPERIENCE_DECAY, request, payment);
    keywords_retain_top_k(agent->experience, MAX_EXPERIENCE_KEYWORDS);
}

/* The replacement retains the source and its experience vector. */
static void replace_agent(DiscoveryAgent *agent, const DiscoveryAgent *parent, Rng *rng)
{
    uint32_t length = parent->query_length - 1 + (uint32_t)rng_next_bounded(rng, 3);
    agent->query_length = CLAMP(length, 1, MAX_QUERY_LENGTH);
    agent->credit = 0;
}

void discovery_collect_rent(Discovery *discovery, double rent, Rng *rng)
{
    DiscoveryAgent *agents = (DiscoveryAgent *)discovery->agents->data;
    guint best_index = 0;
    for (guint i = 0; i < discovery->agents->len; i++) {
        agents[i].credit -= rent;
        best_index = agents[i].credit > agents[best_index].credit ? i : best_index;
    }
    for (guint i = 0; rng && i < discovery->agents->len; i++)
        if (agents[i].credit <= MIN_CREDIT)
            replace_agent(&agents[i], &agents[best_index], rng);
}

double discovery_compute_trust(const Discovery *discovery, const char *source, const Keywords *request)
{
    const DiscoveryAgent *agent = find_agent(discovery, source);
    return agent ? 1 + TRUST_RANGE * tanh(keywords_compute_dot_product(agent->experience, request)) : 1;
}

double discovery_get_credit(const Discovery *discovery, const char *source)
{
    const DiscoveryAgent *agent = find_agent(discovery, source);
    return agent ? agent->credit : 0;
}

uint32_t discovery_get_query_length(const Discovery *discovery, const char *source)
{
    const DiscoveryAgent *agent = find_agent(discovery, source);
    return agent ? agent->query_length : INITIAL_QUERY_LENGTH;
}

size_t discovery_select_endpoint(const Discovery *discovery, const char *const *endpoints, size_t count,
                                 const Keywords *request, Rng *rng)
{
    size_t selected_index = rng_next_bounded(rng, count);
    if (rng_next_uniform(rng) < EXPLORATION_RATE)
        return selected_index;
    for (size_t i = 0; i < count; i++)
        if (discovery_compute_trust(discovery, endpoints[i], request) >
            discovery_compute_trust(discovery, endpoints[selected_index], request))
            selected_index = i;
    return selected_index;
}
