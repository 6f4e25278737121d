/* ecosystem.h: one reader's filtering and discovery agents, and their economy (Moukas, 1997). */
#pragma once

#include "support/rng.h"
#include "tasks/core/settings.h"
#include "tasks/filtering/agents/discovery.h"

/* The task must also have `seed`. */
extern const ParamSpec ecosystem_params[];

typedef struct {
    uint32_t max_agents, max_keywords;
    double rent, share, duplicate_penalty, exploration;
    bool is_evolution_enabled;
    uint64_t seed;
} EcosystemOptions;

EcosystemOptions ecosystem_options_from_settings(const Settings *settings);

typedef enum {
    AGENT_ORIGIN_EXAMPLE,
    AGENT_ORIGIN_LIKED,
    AGENT_ORIGIN_CLONE,
    AGENT_ORIGIN_CROSSOVER,
    AGENT_ORIGIN_MUTATION,
    AGENT_ORIGIN_COUNT
} AgentOrigin;

/* A filtering agent. `keywords` is its genotype; the rest does not evolve. */
typedef struct {
    Keywords *keywords;
    uint32_t id; /* derived from the initial genotype, so that a stored id never identifies another agent */
    uint32_t cluster;
    double credit;
    AgentOrigin origin;
} Agent;

typedef struct {
    EcosystemOptions options;
    GPtrArray *agents; /* oldest first */
    Discovery *discovery;
    GPtrArray *liked;                 /* Keywords of the latest documents that the reader liked */
    Keywords *aversion;               /* recently disliked keywords minus recently liked keywords */
    double fitness, previous_fitness; /* the global fitness: recent feedback, from 0 to 1 */
    uint32_t generation, last_cluster_id;
    uint32_t origin_counts[AGENT_ORIGIN_COUNT];
    Rng rng;
} Ecosystem;

Ecosystem *ecosystem_new(const EcosystemOptions *options);
void ecosystem_free(Ecosystem *ecosystem);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ecosystem, ecosystem_free)

#define INITIAL_CREDIT 1.0

/* Creates an agent from `example`, in the nearest cluster or a new one. If the population is full, merges
 * `example` into the nearest agent of its topic instead. */
void ecosystem_add_example(Ecosystem *ecosystem, const Keywords *example);
/* Takes ownership of `keywords`. */
void ecosystem_add_agent(Ecosystem *ecosystem, Keywords *keywords, uint32_t cluster, double credit,
                         AgentOrigin origin);
/* The sum of the genotypes in a cluster, with unit length. */
Keywords *ecosystem_compute_centroid(const Ecosystem *ecosystem, uint32_t cluster);
/* Returns the Agent with the most credit in each cluster, by descending credit. */
GPtrArray *ecosystem_list_cluster_leaders(const Ecosystem *ecosystem);
/* Returns all Agents, by descending credit. */
GPtrArray *ecosystem_rank_agents(const Ecosystem *ecosystem);

enum { MAX_PROPOSERS = 8 };

/* The agents that proposed a document, by descending bid. Empty for an exploration document. */
typedef struct {
    uint32_t count;
    uint32_t id[MAX_PROPOSERS];
    double confidence[MAX_PROPOSERS];
} Proposers;

typedef struct {
    const Keywords *document;
    const char *source;
    Proposers proposers;
    double value; /* from -1, disliked, to 1 */
} Feedback;

/* Runs one generation: pays for `feedback`, collects rent, and replaces low-credit agents with offspring of
 * high-credit agents. */
void ecosystem_run_generation(Ecosystem *ecosystem, const Feedback *feedback, size_t count);
