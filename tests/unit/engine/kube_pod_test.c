/* Which container errors end a Kubernetes worker. */
#include "executor/cluster/kube_pod.h"
#include "tests/support/test.h"

static bool is_final_error(const char *message, int elapsed_seconds)
{
    json_auto_t *pod =
        json_pack("{s:{s:[{s:s, s:{s:{s:s, s:s}}}]}}", "status", "containerStatuses", "name", "worker",
                  "state", "waiting", "reason", "CreateContainerConfigError", "message", message);
    WorkerAllocation berth = {.name = "worker-1",
                              .first_failure_time =
                                  g_get_monotonic_time() - elapsed_seconds * G_TIME_SPAN_SECOND};
    kube_classify_pod(pod, &berth);
    CHECK_CONTAINS(register_cleanup(berth.exit_reason ? berth.exit_reason : berth.pending_reason, g_free),
                   message);
    return berth.exit_reason;
}

TEST(a_kubelet_cache_error_is_retried_until_a_timeout)
{
    static const char message[] = "failed to sync secret cache: timed out waiting for the condition";
    CHECK(!is_final_error(message, 0));
    CHECK(is_final_error(message, 600));
    CHECK(!is_final_error("secret \"worker-1\" not found", 0));
    CHECK(is_final_error("secret \"other\" not found", 0));
}
