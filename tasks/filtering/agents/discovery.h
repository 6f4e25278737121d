/* discovery.h: the discovery agents. Each source has one, which learns the requests that the source serves
 * well. A request is the keyword vector of a filtering agent. */
#pragma once

#include "support/rng.h"
#include "tasks/filtering/agents/keywords.h"

typedef struct Discovery Discovery;

Discovery *discovery_new(void);
void discovery_free(Discovery *discovery);

/* Credits `payment` to the agent of `source` for serving `request`. It is negative for a disliked document.
 */
void discovery_pay_agent(Discovery *discovery, const char *source, const Keywords *request, double payment);
/* If `rng` is not NULL, each agent at the minimum credit is replaced by a mutant of the agent with the most
 * credit. */
void discovery_collect_rent(Discovery *discovery, double rent, Rng *rng);

/* The factor, around 1, by which a bid for one of the source's documents is multiplied. */
double discovery_compute_trust(const Discovery *discovery, const char *source, const Keywords *request);
/* Returns the payments to the agent of `source`, minus rent. */
double discovery_get_credit(const Discovery *discovery, const char *source);
/* The agent's genotype: how many of a request's keywords it sends to a search endpoint. */
uint32_t discovery_get_query_length(const Discovery *discovery, const char *source);
/* Returns the index of the most trusted endpoint for `request`, or a random index with probability
 * EXPLORATION_RATE. `count` must be at least 1. */
size_t discovery_select_endpoint(const Discovery *discovery, const char *const *endpoints, size_t count,
                                 const Keywords *request, Rng *rng);
