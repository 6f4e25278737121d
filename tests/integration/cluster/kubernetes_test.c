/* What is particular to Kubernetes. These run only inside tests/clusters/run_in_namespace.sh. */
#include "tests/integration/cluster/cluster_support.h"

TEST(kubernetes_reports_why_a_pod_does_not_start)
{
    require_cluster("kubernetes");
    TestProject *project = create_cluster_project("pod: {nodeSelector: {disk: fast}}", ONE_TASK);
    check_run_waits(project, "a worker is waiting: the pod is unschedulable (0/1 nodes are available");
    write_executor_config(project, "image: localhost/absent:1\n  container: {imagePullPolicy: Never}");
    CHECK_CONTAINS(run_workflow_unchecked(project, "--executor lab")->err,
                   "the node cannot pull the image localhost/absent:1");
    write_executor_config(project, "pod: {serviceAccountName: absent}");
    CHECK_CONTAINS(run_workflow_unchecked(project, "--executor lab")->err, "Kubernetes rejected the pod");
    write_executor_config(project, "pod: {nodeSelecter: {}}");
    CHECK_CONTAINS(run_workflow_unchecked(project, "--executor lab")->err,
                   "unknown field \"spec.template.spec.nodeSelecter\"");
    write_executor_config(project, "namespace: default");
    CHECK_CONTAINS(run_workflow_unchecked(project, "--executor lab")->err,
                   "deploy/rbac.yaml has the permissions");
    CHECK_STR(list_remaining_cluster_objects(project), "");
}

TEST(kubernetes_accepts_each_kind_of_credential)
{
    require_cluster("kubernetes");
    TestProject *project = create_cluster_project("", ONE_TASK);
    run_shell_checked(project, "KUBECONFIG=$HOME/admin.yaml xpflow run w.yaml --executor lab");

    /* The plug-in's first token is refused, as an expired one would be. */
    write_project_file(project, "login",
                       "#!/bin/sh\n[ -e asked ] && token=$(cat \"$1\") || token=expired; touch asked\n"
                       "echo '{\"kind\": \"ExecCredential\", \"status\": {\"token\": \"'$token'\"}}'\n");
    run_shell_checked(project,
                      "chmod +x login; echo 'users: [{name: me, user: {exec: {command: ./login, args: "
                      "['$HOME/user.token']}}}]' > plugin.yaml;"
                      "KUBECONFIG=plugin.yaml:$HOME/user.yaml xpflow run w.yaml --executor lab");
    CHECK(project_has_file(project, "asked"));

    run_shell_checked(project,
                      "own=/var/run/secrets/kubernetes.io/serviceaccount; mkdir -p $own; cp $HOME/user.token "
                      "$own/token; cp "
                      "$HOME/server.crt $own/ca.crt;"
                      "echo lab > $own/namespace; KUBECONFIG= KUBERNETES_SERVICE_HOST=127.0.0.1 "
                      "KUBERNETES_SERVICE_PORT=6443 xpflow run w.yaml --executor lab");

    const char *with_first =
        "echo '%s' > first.yaml; KUBECONFIG=first.yaml:$HOME/user.yaml xpflow run w.yaml --executor lab";
    CHECK_CONTAINS(run_shell(project, with_first, "users: [{name: me, user: {token: wrong}}]")->err,
                   "does not accept your credentials");
    CHECK_CONTAINS(run_shell(project, with_first,
                             "clusters: [{name: here, cluster: {server: \"https://127.0.0.1:6443\"}}]")
                       ->err,
                   "certificate");
}

/* Makes these objects, until the test ends. */
static void apply_manifest(const TestProject *project, const char *name, const char *objects)
{
    write_project_file(project, name, objects);
    run_shell_checked(project, KUBECTL "apply -f %s", name);
    register_cleanup_command(
        test_format_string(KUBECTL "delete --ignore-not-found -f - <<'END'\n%s\nEND", objects));
}

/* Runs the workflow with this kubeconfig before the usual one. */
static const CommandResult *run_with_config(const TestProject *project, const char *variables,
                                            const char *kubeconfig)
{
    write_project_file(project, "first.yaml", kubeconfig);
    return run_shell(project,
                     "ln -sf $HOME/user.token $HOME/server.crt $HOME/admin.crt $HOME/admin.key .; %s "
                     "KUBECONFIG=first.yaml:$HOME/user.yaml xpflow run w.yaml --force t --executor lab",
                     variables);
}

/* Its Job has a misspelt field, which the server says only to someone whom it has let in. */
static TestProject *create_project_without_worker(void)
{
    require_cluster("kubernetes");
    return create_cluster_project("pod: {nodeSelecter: {}}", ONE_TASK);
}
#define ADMITTED "unknown field"

TEST(kubernetes_reads_a_kubeconfig_as_kubectl_does)
{
    TestProject *project = create_project_without_worker();
    static const char *const cases[][3] = {
        {"", "", ADMITTED},
        {"", "users: [{name: me, user: {token: stale, tokenFile: user.token}}]", ADMITTED},
        {"", "users: [{name: me, user: {tokenFile: user.token, exec: {command: absent}}}]", ADMITTED},
        {"", "users: [{name: me, user: {tokenFile: user.token, client-key: '', auth-provider: null}}]",
         ADMITTED},
        {"", "users: [{name: me, user: {client-certificate: admin.crt, client-key: admin.key, as: nobody}}]",
         "User \"nobody\" cannot list"},
        {"", "users: [{name: me, user: {tokenFile: user.token, as: \"a\\nB: c\"}}]",
         "must be one line of text"},
        {"", "users: [{name: me, user: {auth-provider: {name: oidc}}}]", "use `kubectl proxy`"},
        {"",
         "clusters: [{name: here, cluster: {server: '127.0.0.1:6443', certificate-authority: server.crt}}]",
         ADMITTED},
        {"",
         "clusters: [{name: here, cluster: {server: 'https://localhost:6443', insecure-skip-tls-verify: "
         "True}}]",
         ADMITTED},
        {"SSL_CERT_FILE=server.crt", "clusters: [{name: here, cluster: {server: 'https://127.0.0.1:6443'}}]",
         ADMITTED},
        {"",
         "clusters: [{name: here, cluster: {server: 'https://127.0.0.1:6443', certificate-authority: "
         "server.crt, "
         "tls-server-name: other.test}}]",
         "other.test"},
        /* etcd is no proxy, so a call through it fails. */
        {"https_proxy=http://127.0.0.1:2379", "{}", ADMITTED},
        {"no_proxy='*'",
         "clusters: [{name: here, cluster: {server: 'https://127.0.0.1:6443', proxy-url: "
         "'http://127.0.0.1:2379'}}]",
         "CONNECT"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *said = run_with_config(project, cases[i][0], cases[i][1])->err;
        CHECK_THAT(strstr(said, cases[i][2]), "with %s %s: %s", cases[i][0], cases[i][1], said);
    }
    CHECK_CONTAINS(
        run_shell(project,
                  "echo 'users: []' > first.yaml; KUBECONFIG=first.yaml xpflow run w.yaml --executor lab")
            ->err,
        "has no current-context");
}

TEST(kubernetes_is_sent_no_credential_without_tls)
{
    TestProject *project = create_project_without_worker();
    Process *server = start_shell(
        project, "exec python3 -u -c 'import http.server as h, sys\n"
                 "class Echo(h.BaseHTTPRequestHandler):\n"
                 "    def do_GET(self): print(self.headers, file=sys.stderr); self.send_error(404)\n"
                 "server = h.HTTPServer((\"127.0.0.1\", 8001), Echo); print(\"up\", "
                 "file=sys.stderr); server.serve_forever()'");
    WAIT_UNTIL(strstr(process_read_stderr(server), "up"));
    CHECK_CONTAINS(
        run_with_config(project, "", "clusters: [{name: here, cluster: {server: 'http://127.0.0.1:8001'}}]")
            ->err,
        "returned status 404");
    CHECK_CONTAINS(process_read_stderr(server), "User-Agent: xpflow");
    CHECK(!strstr(process_read_stderr(server), "Authorization"));
}

TEST(kubernetes_workers_are_reached_with_a_tls_server_name_and_impersonation)
{
    require_cluster("kubernetes");
    TestProject *project = create_cluster_project("", ONE_TASK);
    apply_manifest(project, "binding.yaml",
                   "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team}, "
                   "roleRef: {kind: Role, name: xpflow}, subjects: [{kind: Group, name: team}]}");
    const CommandResult *command_result =
        run_with_config(project, "",
                        "clusters: [{name: here, cluster: {server: 'https://localhost:6443/', "
                        "certificate-authority: server.crt, tls-server-name: api.test}}]\n"
                        "users: [{name: me, user: {client-certificate: admin.crt, client-key: "
                        "admin.key, as: ada, as-uid: '7', "
                        "as-groups: [other, team], as-user-extra: {a.test/b: [c]}}}]");
    CHECK_THAT(command_result->status == 0, "%s", command_result->err);
}

TEST(kubernetes_plugins_receive_cluster_info_and_can_write_to_stderr)
{
    TestProject *project = create_project_without_worker();
    write_project_file(project, "login",
                       "#!/bin/sh\necho \"$KUBERNETES_EXEC_INFO\" > told; echo \"visit $PLACE\" >&2\n"
                       "echo '{\"status\": {\"token\": \"'$(cat user.token)'\"}}'\n");
    run_shell_checked(project, "chmod +x login");
    const char *said =
        run_with_config(
            project, "",
            "users: [{name: me, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: "
            "./login, args: null, "
            "env: [{name: PLACE, value: the portal}], provideClusterInfo: true, interactiveMode: "
            "IfAvailable}}}]\n"
            "clusters: [{name: here, cluster: {server: 'https://127.0.0.1:6443', "
            "insecure-skip-tls-verify: true, "
            "extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: 7}}]}}]")
            ->err;
    CHECK_CONTAINS(said, "visit the portal");
    CHECK_CONTAINS(said, ADMITTED);
    CHECK_STR(run_shell_checked(project, "jq -cS .spec told")->out,
              "{\"cluster\":{\"config\":{\"audience\":7},\"insecure-skip-tls-verify\":true,"
              "\"server\":\"https://127.0.0.1:6443\"},\"interactive\":false}\n");
    run_shell_checked(
        project,
        "KUBECONFIG=first.yaml:$HOME/user.yaml script -qc 'xpflow run w.yaml --executor lab' /dev/null; "
        "jq -e .spec.interactive told");
    CHECK_CONTAINS(
        run_with_config(project, "",
                        "users: [{name: me, user: {exec: {command: absent, installHint: get it so}}}]")
            ->err,
        "get it so");
    CHECK_CONTAINS(
        run_with_config(project, "",
                        "users: [{name: me, user: {exec: {command: ./login, interactiveMode: Always}}}]")
            ->err,
        "the plug-in needs a terminal");
    CHECK_CONTAINS(
        run_with_config(project, "",
                        "users: [{name: me, user: {exec: {command: echo, args: ['{\"status\": {}}']}}}]")
            ->err,
        "no ExecCredential");
}

TEST(kubernetes_keeps_its_workers_when_a_token_is_rotated)
{
    require_cluster("kubernetes");
    TestProject *project = create_cluster_project("", "tasks: [{id: t, command: 'echo began; sleep 20'}]");
    write_project_file(project, "first.yaml", "users: [{name: me, user: {tokenFile: token}}]");
    run_shell_checked(project, KUBECTL
                      "create secret generic anchor; " KUBECTL
                      "create token xpflow --bound-object-kind Secret --bound-object-name anchor > token");
    register_cleanup_command(KUBECTL "delete --ignore-not-found secret anchor");
    Process *run =
        start_shell(project, "KUBECONFIG=first.yaml:$HOME/user.yaml exec xpflow run w.yaml --executor lab");
    WAIT_UNTIL(logs_contain_text(project, "began"));
    run_shell_checked(project, "cp $HOME/user.token token; " KUBECTL "delete secret anchor");
    const char *said = check_run_finishes(project, run)->err;
    CHECK_THAT(strstr(said, "has reconnected") && !strstr(said, "another"), "%s", said);
}

/* How many of the calls since `mark` was written match this jq condition. */
static int count_calls(const TestProject *project, const char *condition)
{
    return (int)strtol(
        run_shell_checked(
            project, "tail -n +$(cat mark) $HOME/audit.jsonl | jq -s 'map(select(%s)) | length'", condition)
            ->out,
        NULL, 10);
}

static void mark_api_calls(const TestProject *project)
{
    run_shell_checked(project, "echo $(($(wc -l < $HOME/audit.jsonl) + 1)) > mark");
}

#define POD_LISTS ".verb == \"list\" and (.requestURI | test(\"pods.*%3Dxpflow\"))"

TEST(kubernetes_pods_are_listed_once_and_then_watched_so_an_eviction_is_named)
{
    require_cluster("kubernetes");
    TestProject *project = create_cluster_project("largest: {cpus: 2}", LONG_TASK);
    mark_api_calls(project);
    Process *run = run_until_message(project, "");
    WAIT_UNTIL(logs_contain_text(project, "began"));
    run_shell_checked(
        project, "pod=$(" KUBECTL "get pods -o jsonpath={..metadata.name}); "
                 "echo '{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": "
                 "\"'$pod'\"}}' | " KUBECTL
                 "create --raw /api/v1/namespaces/lab/pods/$pod/eviction -f -; rm -r .xpflow/logs/*");
    WAIT_UNTIL(strstr(process_read_stderr(run), "ended: EvictionByEvictionAPI"));
    WAIT_UNTIL(logs_contain_text(project, "began"));
    CHECK_INT(count_calls(project, POD_LISTS), 1);
    check_interrupts(project, run);
    CHECK_INT(count_calls(project, ".responseStatus.code == 403"), 0);
    CHECK_INT(count_calls(project, ".verb == \"patch\""), 0);
}

/* Takes this rule of deploy/rbac.yaml down to these verbs. */
static void restrict_permissions(const TestProject *project, const char *resource, const char *verbs)
{
    register_cleanup_command(KUBECTL "apply -f $XPFLOW_TEST_SOURCE/deploy/rbac.yaml");
    run_shell_checked(
        project,
        KUBECTL
        "get role xpflow -o json | jq '(.rules[] | select(.resources == [\"%s\"]).verbs) = %s' | " KUBECTL
        "replace -f -",
        resource, verbs);
}

TEST(kubernetes_pods_are_relisted_when_a_watch_fails)
{
    require_cluster("kubernetes");
    TestProject *project = create_cluster_project("", ONE_TASK);
    restrict_permissions(project, "pods", "[\"list\"]");
    mark_api_calls(project);
    run_workflow(project, "--executor lab");
    CHECK(count_calls(project, ".verb == \"watch\" and .responseStatus.code == 403") > 0);
}

TEST(kubernetes_reports_the_missing_permission_to_reach_a_worker)
{
    require_cluster("kubernetes");
    TestProject *project = create_cluster_project("", ONE_TASK);
    restrict_permissions(project, "pods/proxy", "[\"create\"]");
    check_run_waits(project, "cannot get resource \"pods/proxy\"");
}

TEST(kubernetes_requests_are_retried_after_a_conflict_and_after_retry_after)
{
    require_cluster("kubernetes");
    TestProject *project = create_cluster_project("", ONE_TASK);
    Process *webhook = start_shell(project, "exec python3 %s $HOME/server.crt $HOME/server.key",
                                   get_source_path("tests/clusters/admission_webhook.py"));
    WAIT_UNTIL(strstr(process_read_stderr(webhook), "listening"));
    apply_manifest(
        project, "hook.yaml",
        test_format_string(
            "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, "
            "metadata: {name: webhook}, webhooks: [{name: webhook.xpflow.test, sideEffects: None, "
            "admissionReviewVersions: [v1], clientConfig: {url: 'https://127.0.0.1:8443', caBundle: %s}, "
            "rules: [{operations: [CREATE], apiGroups: ['*'], apiVersions: [v1], resources: [jobs, "
            "secrets]}]}]}",
            run_shell_checked(project, "base64 -w 0 $HOME/server.crt")->out));
    const CommandResult *command_result =
        check_run_finishes(project, run_until_message(project, "Kubernetes returned status 429"));
    CHECK(!strstr(command_result->err, "another"));
    CHECK_CONTAINS(process_read_stderr(webhook), "Job after the pause");
    CHECK(!strstr(process_read_stderr(webhook), "Job soon"));
    CHECK_CONTAINS(process_read_stderr(webhook), "\nSecret ");
}

TEST(kubernetes_is_waited_for_while_a_quota_is_full_or_a_job_is_suspended)
{
    require_cluster("kubernetes");
    TestProject *project = create_cluster_project("", ONE_TASK);
    apply_manifest(project, "quota.yaml",
                   "{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: 0}}}");
    Process *run = run_until_message(project, "has not created the pod: exceeded quota");
    run_shell_checked(project,
                      KUBECTL "patch $(" KUBECTL "get jobs -o name) -p '{\"spec\": {\"suspend\": true}}'");
    WAIT_UNTIL(strstr(process_read_stderr(run), "the Job is suspended"));
    run_shell_checked(project, KUBECTL "delete -f quota.yaml; " KUBECTL "patch $(" KUBECTL
                                       "get jobs -o name) -p '{\"spec\": {\"suspend\": false}}'");
    check_run_finishes(project, run);
}

TEST(kubernetes_reports_other_causes_of_worker_start_failures)
{
    require_cluster("kubernetes");
    TestProject *project =
        create_cluster_project("pod: {hostNetwork: true, volumes: [{name: v, configMap: {name: absent}}]}\n"
                               "  container: {volumeMounts: [{name: v, mountPath: /v}]}",
                               ONE_TASK);
    check_run_waits(project, "configmap \"absent\" not found");
    write_executor_config(
        project, "pod: {hostNetwork: true, initContainers: [{name: first, image: 'localhost/sandbox:1', "
                 "command: [sh, -c, exit 7]}]}");
    check_run_waits(project, "container first: Error, exit status 7");
    write_executor_config(project, "");
    apply_manifest(
        project, "range.yaml",
        "{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, "
        "default: {cpu: 500m}}]}}");
    check_run_waits(project, "must be less than or equal to cpu limit");
}

TEST(kubernetes_waits_for_a_registry_that_is_busy_but_not_for_an_image_that_it_lacks)
{
    require_cluster("kubernetes");
    TestProject *project = create_cluster_project("image: 127.0.0.1:5000/absent:1", ONE_TASK);
    Process *registry = start_shell(
        project, "exec python3 -u -c 'import http.server as h, sys\n"
                 "class Registry(h.BaseHTTPRequestHandler):\n"
                 "    def do_HEAD(self): self.send_error(404 if \"absent\" in self.path else 503)\n"
                 "server = h.HTTPServer((\"127.0.0.1\", 5000), Registry); print(\"up\", "
                 "file=sys.stderr); server.serve_forever()'");
    WAIT_UNTIL(strstr(process_read_stderr(registry), "up"));
    check_run_waits(project, "set `image` to one that has xpflow");
    write_executor_config(project, "image: 127.0.0.1:5000/late:1");
    Process *run = run_until_message(project, "a worker is waiting: the node cannot pull the image");
    WAIT_UNTIL(strstr(run_shell_checked(project, KUBECTL "get pods")->out, "ImagePullBackOff"));
    run_shell_checked(project,
                      "ctr --address $HOME/containerd.sock --namespace k8s.io images tag localhost/sandbox:1 "
                      "127.0.0.1:5000/late:1");
    CHECK(!strstr(check_run_finishes(project, run)->err, "another"));
}

TEST(kubernetes_overlays_keep_the_token_and_are_read_as_kubectl_would)
{
    require_cluster("kubernetes");
    TestProject *project = create_cluster_project(
        "pod: {hostNetwork: true, volumes: [{name: v, downwardAPI: {defaultMode: 0400, items: [{path: f, "
        "fieldRef: {fieldPath: metadata.name}}]}}]}\n"
        "  container: {env: [{name: CONDA_PREFIX, value: /opt/env}], volumeMounts: [{name: v, mountPath: "
        "/opt/v, readOnly: True}]}",
        "tasks: [{id: t, command: 'echo $CONDA_PREFIX $(stat -Lc %a /opt/v/f) > {out.x}', outputs: {x: x}}]");
    run_workflow(project, "--executor lab");
    CHECK_STR(read_result_file(project, "t/x"), "/opt/env 400\n");
}
