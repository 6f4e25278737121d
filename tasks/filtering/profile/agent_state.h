/* agent_state.h: a reader's agents, rebuilt by replaying the event log. The log is the only persistent state,
 * so a corrected rating or a changed setting applies retroactively. */
#pragma once

#include "tasks/filtering/agents/ecosystem.h"
#include "tasks/filtering/agents/vocabulary.h"
#include "tasks/filtering/profile/history.h"

typedef struct {
    Vocabulary *vocabulary;
    Ecosystem *ecosystem;
} AgentState;

AgentState *agent_state_rebuild(const EventLog *event_log, const History *history, const Settings *settings,
                                GError **err);
void agent_state_free(AgentState *agent_state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AgentState, agent_state_free)

/* Returns the event log representation of `proposers`. */
json_t *proposers_to_json(const Proposers *proposers);
