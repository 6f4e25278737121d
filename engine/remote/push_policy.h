/* push_policy.h: decides what must not leave this machine. Thread-safe. */
#pragma once

#include "engine/cache/shared_result.h"
#include "engine/workflow/workflow.h"

typedef struct PushPolicy PushPolicy;

PushPolicy *push_policy_new(const Project *project, const Workflow *workflow);
void push_policy_free(PushPolicy *policy); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PushPolicy, push_policy_free)

/* What keeps the stored file from being pushed, such as "contains a secret"; or NULL. */
const char *push_policy_check_file(const PushPolicy *policy, const char *path, const Digest *digest);
/* Why the result is withheld, or NULL. Also removes from `shared` the side outputs that stay here. */
char *push_policy_check_result(const PushPolicy *policy, SharedResult *shared);
