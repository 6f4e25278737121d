#include "engine/provenance/crate_metadata.h"

#include "engine/cache/attempt_packages.h"
#include "engine/provenance/source_policy.h"
#include "support/units.h"

#define RO_CRATE "https://w3id.org/ro/crate/1.1"
#define WORKFLOW_CRATE "https://w3id.org/workflowhub/workflow-ro-crate/1.0"

static json_t *create_reference(const json_t *entity)
{
    return json_pack("{sO}", "@id", json_object_get(entity, "@id"));
}

void crate_entity_append_reference(json_t *entity, const char *property, const json_t *target)
{
    if (!json_object_get(entity, property))
        json_object_set_new(entity, property, json_array());
    json_array_append_new(json_object_get(entity, property), create_reference(target));
}

static void set_string(json_t *entity, const char *property, const char *value)
{
    if (value)
        json_object_set_new(entity, property, json_from_string(value));
}

static void set_time(json_t *entity, const char *property, double seconds)
{
    g_autoptr(GDateTime) time = seconds > 0 ? g_date_time_new_from_unix_utc((gint64)seconds) : NULL;
    g_autofree char *formatted = time ? g_date_time_format(time, "%FT%T+00:00") : NULL;
    set_string(entity, property, formatted);
}

/* The id is `id_prefix`, then `id_suffix` escaped for a URI. */
static json_t *add_entity(const CrateMetadata *metadata, const char *id_prefix, const char *id_suffix,
                          const char *type, const char *name)
{
    g_autofree char *escaped = g_uri_escape_string(id_suffix, "/=,", FALSE);
    json_t *entity = json_pack("{ss+ ss}", "@id", id_prefix, escaped, "@type", type);
    set_string(entity, "name", name);
    json_array_append_new(metadata->graph, entity);
    return entity;
}

static const char *get_media_type(const char *path)
{
    static const char *const types[][2] = {
        {".csv", "text/csv"},          {".tsv", "text/tab-separated-values"},
        {".json", "application/json"}, {".txt", "text/plain"},
        {".yaml", "application/yaml"}, {".html", "text/html"},
        {".svg", "image/svg+xml"},     {".png", "image/png"},
        {".pdf", "application/pdf"},   {".md", "text/markdown"},
        {".py", "text/x-python"},      {".sh", "text/x-shellscript"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(path, types[i][0]))
            return types[i][1];
    return "application/octet-stream";
}

json_t *crate_metadata_add_file(CrateMetadata *metadata, const CrateFile *file)
{
    const char *path = file->crate_path;
    bool is_included = crate_file_is_included(file);
    json_t *entity = add_entity(metadata, is_included ? "" : "#absent/", path,
                                is_included ? "File" : "CreativeWork", path);
    json_object_set_new(entity, "sha256", json_from_digest(&file->content.digest));
    if (!is_included) {
        set_string(entity, "description", "Not included in this crate.");
        return entity;
    }
    if (!file->is_result && is_source_code_path(path))
        json_object_set_new(entity, "@type", json_pack("[ss]", "File", "SoftwareSourceCode"));
    json_object_set_new(entity, "contentSize", json_from_format("%" G_GUINT64_FORMAT, file->size));
    set_string(entity, "encodingFormat", get_media_type(path));
    crate_entity_append_reference(metadata->root, "hasPart", entity);
    return entity;
}

static json_t *add_create_action(const CrateMetadata *metadata, const char *name, const json_t *instrument)
{
    g_autofree char *id = g_uuid_string_random();
    json_t *action = add_entity(metadata, "#", id, "CreateAction", name);
    json_object_set_new(action, "instrument", create_reference(instrument));
    if (json_object_get(metadata->root, "author"))
        json_object_set(action, "agent", json_object_get(metadata->root, "author"));
    crate_entity_append_reference(metadata->root, "mentions", action);
    return action;
}

/* RO-Crate 1.1 requires a url and a version of an application. A task has those of the file that defines it.
 */
static json_t *find_or_add_task(const CrateMetadata *metadata, const char *id)
{
    json_t *task = json_object_get(metadata->tasks, id);
    if (task)
        return task;
    task = add_entity(metadata, "#task/", id, "SoftwareApplication", id);
    set_string(task, "url", json_get_string_field(metadata->workflow, "@id"));
    set_string(task, "version", json_get_string_field(metadata->workflow, "version"));
    json_object_set_nocheck(metadata->tasks, id, task);
    return task;
}

static json_t *find_or_add_package(const CrateMetadata *metadata, const json_t *package)
{
    static const KeyValue purl_types[] = {
        {"python", "pypi"}, {"r", "cran"}, {"conda", "conda"}, {"debian", "deb/debian"}};
    const char *kind = json_get_string_field(package, "kind"), *name = json_get_string_field(package, "name"),
               *version = json_get_string_field(package, "version");
    g_autofree char *id = g_strjoin("/", kind, name, version, NULL);
    json_t *entity = json_object_get(metadata->packages, id);
    if (entity)
        return entity;
    entity = add_entity(metadata, "#package/", id, "SoftwareApplication", name);
    set_string(entity, "version", version);
    const char *type = key_value_list_get_value((KeyValueList){purl_types, G_N_ELEMENTS(purl_types)}, kind);
    g_autofree char *escaped_name = g_uri_escape_string(name, NULL, FALSE);
    g_autofree char *escaped_version = g_uri_escape_string(version, NULL, FALSE);
    json_object_set_new(
        entity, "url",
        json_from_format("pkg:%s/%s@%s", type ? type : "generic", escaped_name, escaped_version));
    json_object_set(metadata->packages, id, entity);
    if (json_get_string_field(package, "now")) {
        g_autofree char *upgrade =
            g_strdup_printf("%s %s -> %s", name, version, json_get_string_field(package, "now"));
        json_object_set_new(metadata->upgrades, upgrade, json_true());
    }
    return entity;
}

static void add_requirements(const CrateMetadata *metadata, const LineageNode *node, json_t *task)
{
    const Snapshot *run = metadata->run;
    g_autofree char *list_key = g_strdup_printf(
        "%" G_GINT64_FORMAT " %s", attempt_packages_get_list_id(run->project->db, node->id), node->task);
    if (json_object_get(metadata->described_lists, list_key))
        return;
    json_object_set_new_nocheck(metadata->described_lists, list_key, json_true());
    json_auto_t *packages =
        package_report_list_for_result(run->project, run->lineage_graph, metadata->package_index, node);
    for (size_t i = 0; i < json_array_size(packages); i++) {
        json_t *entity = find_or_add_package(metadata, json_array_get(packages, i));
        g_autofree char *key = g_strconcat(json_get_string_field(entity, "@id"), " ", node->task, NULL);
        if (!json_object_get(metadata->described_lists, key))
            crate_entity_append_reference(task, "softwareRequirements", entity);
        json_object_set_new_nocheck(metadata->described_lists, key, json_true());
    }
}

json_t *crate_metadata_add_action(CrateMetadata *metadata, const InstanceResult *instance,
                                  const json_t *attempt)
{
    const LineageNode *node = instance->node;
    json_t *task = find_or_add_task(metadata, node->task);
    add_requirements(metadata, node, task);
    json_t *action = add_create_action(metadata, instance->path, task);
    json_object_set_new(action, "description",
                        json_from_format("%sRan%s%s: %s",
                                         node->is_accepted ? "Accepted by the user, not rerun. " : "",
                                         node->commit ? " at commit " : "", node->commit ? node->commit : "",
                                         json_get_string_field(attempt, "command")));
    set_time(action, "startTime", json_get_number_field(attempt, "started"));
    set_time(action, "endTime",
             json_get_number_field(attempt, "started") + json_get_number_field(attempt, "seconds"));
    return action;
}

static void add_params(const CrateMetadata *metadata)
{
    json_auto_t *params = history_get_run_params(metadata->run->project, metadata->run->id);
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach(params, name, values) {
        json_t *parameter = add_entity(metadata, "#param/", name, "FormalParameter", name);
        json_t *argument = add_entity(metadata, "#value/", name, "PropertyValue", name);
        json_t *strings = json_array();
        for (size_t i = 0; i < json_array_size(values); i++) {
            json_t *value = json_array_get(values, i);
            g_autofree char *serialized_map = json_is_object(value) ? json_dumps(value, 0) : NULL;
            json_array_append_new(strings,
                                  serialized_map ? json_from_string(serialized_map) : json_incref(value));
        }
        set_string(parameter, "additionalType", "Text");
        json_object_set_new(parameter, "multipleValues", json_true());
        json_object_set_new(argument, "value", strings);
        crate_entity_append_reference(argument, "exampleOfWork", parameter);
        crate_entity_append_reference(metadata->workflow, "input", parameter);
        crate_entity_append_reference(metadata->run_action, "object", argument);
    }
}

static void add_workflow(CrateMetadata *metadata, const CrateFile *file)
{
    const json_t *run = metadata->run->run;
    json_t *workflow = metadata->workflow = crate_metadata_add_file(metadata, file);
    json_object_set_new(workflow, "@type",
                        json_pack("[sss]", "File", "SoftwareSourceCode", "ComputationalWorkflow"));
    json_object_set_new(metadata->root, "mainEntity", create_reference(workflow));

    json_t *language = add_entity(metadata, "#xpflow", "", "ComputerLanguage", "xpflow");
    set_string(language, "version", json_get_string_field(run, "version"));
    /* A package URL (purl) identifies the release without naming a host. */
    json_object_set_new(language, "url",
                        json_from_format("pkg:generic/xpflow@%s", json_get_string_field(run, "version")));
    json_object_set_new(workflow, "programmingLanguage", create_reference(language));

    const char *remote = json_get_string_field(run, "remote"), *commit = json_get_string_field(run, "commit");
    bool is_local = remote && (remote[0] == '/' || remote[0] == '.' || g_str_has_prefix(remote, "file:"));
    set_string(workflow, "codeRepository", is_local ? NULL : remote);
    json_object_set_new(
        workflow, "version",
        commit ? json_from_format("%s%s", commit, json_get_boolean_field(run, "dirty") ? "-dirty" : "")
               : json_from_format("sha256:%s", digest_format_hex(&file->content.digest).text));
}

static void add_run_action(CrateMetadata *metadata)
{
    const json_t *run = metadata->run->run;
    json_t *action = metadata->run_action =
        add_create_action(metadata, json_get_string_field(metadata->root, "name"), metadata->workflow);
    g_autofree char *request = json_dumps(json_object_get(run, "request"), 0);
    json_object_set_new(action, "description",
                        json_from_format("xpflow run %s, with %s",
                                         json_get_string_field(metadata->workflow, "name"), request));
    set_time(action, "startTime", json_get_number_field(run, "started"));
    set_time(action, "endTime", json_get_number_field(run, "ended"));
    const char *status = json_get_string_field(run, "status");
    bool is_completed = g_str_equal(status, "done") || g_str_equal(status, "accepted");
    set_string(action, "actionStatus",
               is_completed ? "http://schema.org/CompletedActionStatus"
                            : "http://schema.org/FailedActionStatus");
    set_string(action, "error", is_completed ? NULL : status);
}

static void add_license(const CrateMetadata *metadata, const char *license)
{
    if (license && strstr(license, "://") && g_uri_is_valid(license, G_URI_FLAGS_NONE, NULL) &&
        g_utf8_validate(license, -1, NULL)) {
        g_autofree char *name = g_path_get_basename(license);
        json_object_set_new(metadata->root, "license",
                            create_reference(add_entity(metadata, license, "", "CreativeWork", name)));
    } else {
        set_string(metadata->root, "license", license ? license : "not specified");
    }
}

static void add_root(CrateMetadata *metadata, const CrateOptions *options)
{
    static const char *const profiles[][3] = {
        {"https://w3id.org/ro/wfrun/process/0.5", "Process Run Crate", "0.5"},
        {"https://w3id.org/ro/wfrun/workflow/0.5", "Workflow Run Crate", "0.5"},
        {WORKFLOW_CRATE, "Workflow RO-Crate", "1.0"}};
    json_t *descriptor = add_entity(metadata, CRATE_METADATA_FILE, "", "CreativeWork", NULL);
    g_autofree char *name =
        g_strdup_printf("Run %" G_GINT64_FORMAT " of %s", metadata->run->id, metadata->run->workflow);
    json_t *root = metadata->root = add_entity(metadata, "./", "", "Dataset", name);
    json_object_set_new(descriptor, "about", create_reference(root));
    json_object_set_new(descriptor, "conformsTo",
                        json_pack("[{ss} {ss}]", "@id", RO_CRATE, "@id", WORKFLOW_CRATE));
    for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++) {
        json_t *profile = add_entity(metadata, profiles[i][0], "", "CreativeWork", profiles[i][1]);
        set_string(profile, "version", profiles[i][2]);
        crate_entity_append_reference(root, "conformsTo", profile);
    }
    set_string(root, "description", "The workflow, sources and results of one run of xpflow.");
    set_time(root, "datePublished", get_unix_seconds());
    add_license(metadata, options->license);
    if (options->author)
        crate_entity_append_reference(root, "author",
                                      add_entity(metadata, "#author", "", "Person", options->author));
}

void crate_metadata_init(CrateMetadata *metadata, const Snapshot *run, const CrateOptions *options,
                         const CrateFile *workflow_file)
{
    *metadata = (CrateMetadata){.run = run,
                                .graph = json_array(),
                                .tasks = json_object(),
                                .packages = json_object(),
                                .described_lists = json_object(),
                                .upgrades = json_object(),
                                .package_index = package_index_new(run->project->root, NULL)};
    add_root(metadata, options);
    add_workflow(metadata, workflow_file);
    add_run_action(metadata);
    add_params(metadata);
}

void crate_metadata_clear(CrateMetadata *metadata)
{
    json_decref(metadata->graph);
    json_decref(metadata->tasks);
    json_decref(metadata->packages);
    json_decref(metadata->described_lists);
    json_decref(metadata->upgrades);
    package_index_free(metadata->package_index);
    *metadata = (CrateMetadata){0};
}

char *crate_metadata_serialize(const CrateMetadata *metadata)
{
    json_auto_t *document =
        json_pack("{s[ss] sO}", "@context", RO_CRATE "/context",
                  "https://w3id.org/ro/terms/workflow-run/context", "@graph", metadata->graph);
    return json_dumps(document, JSON_INDENT(2));
}
