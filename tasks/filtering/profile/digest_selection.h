/* digest_selection.h: selects the items of one digest, and records the reason for each. */
#pragma once

#include "tasks/filtering/profile/agent_state.h"

/* Returns the event log representation of `document`: URLs, checksum, title and keywords. */
json_t *digest_serialize_document(const Document *document, const Vocabulary *vocabulary,
                                  const Keywords *keywords);

/* Appends to `queries` up to `count` Sources, each an agent's query to a search endpoint in `sources`. */
void digest_plan_searches(const AgentState *agent_state, const GPtrArray *sources, uint32_t count,
                          GPtrArray *queries, Rng *rng);

/* Returns the digest event: the changed pages among `documents`, and the best `size` of the others. It has a
 * "digest" number only if it has items. */
json_t *digest_select_items(const AgentState *agent_state, const History *history, const char *event_log_id,
                            const GPtrArray *documents, uint32_t size, Rng *rng);
