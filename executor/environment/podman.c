/* podman.c: containers that Podman runs. The image stays in Podman's storage, under a tag of its own, so that
 * it survives when the user's tag moves on. */
#include "executor/environment/image.h"
#include "support/json_read.h"

#include <unistd.h>

#define TAG_PREFIX "localhost/xpflow-environment:"

static json_t *inspect_image(const Resolution *resolution, const char *reference, GError **err)
{
    g_autoptr(GString) output = g_string_new(NULL);
    const ToolCommand inspect = {.arguments = STRINGS("image", "inspect", reference), .output = output};
    if (!resolution_run_tool(resolution, &inspect, err))
        return NULL;
    json_t *images = json_loads(output->str, 0, NULL);
    return images ? images : json_array();
}

static char *pin_image(Resolution *resolution, const char *reference, bool may_pull, GError **err)
{
    json_auto_t *images = inspect_image(resolution, reference, NULL);
    if (!images && may_pull &&
        resolution_run_tool(resolution, &(ToolCommand){.arguments = STRINGS("pull", reference)}, err))
        images = inspect_image(resolution, reference, err);
    if (!images)
        return NULL;
    const json_t *image = json_array_get(images, 0), *digests = json_object_get(image, "RepoDigests");
    g_autofree char *repository = get_image_repository(reference);
    g_autofree char *suffix = g_strconcat("/", repository, NULL);
    for (size_t i = 0; may_pull && i < json_array_size(digests); i++) {
        const char *candidate = json_string_value(json_array_get(digests, i));
        g_autofree char *name = get_image_repository(candidate ? candidate : "");
        if (!g_str_has_prefix(name, "localhost/") &&
            (g_str_equal(name, repository) || g_str_has_suffix(name, suffix)))
            return g_strconcat(name, "@", json_get_string_field(image, "Digest"), NULL);
    }
    return g_strconcat(LOCAL_IMAGE_PREFIX, json_get_string_field(image, "Id"), NULL);
}

static bool run_podman(const Build *build, const char *const *arguments, GString *output, GError **err)
{
    return build_run_command(build, &(ToolCommand){.arguments = arguments, .output = output}, err);
}

/* Sets `id` to that of the pulled image. */
static bool pull_image(const Build *build, const char *transport, const char *name, GString *id, GError **err)
{
    g_autofree char *source = g_strconcat(transport, name, NULL);
    return run_podman(build, STRINGS(build->tool, "pull", source), g_string_truncate(id, 0), err);
}

static bool load_image(const Build *build, const char *reference, GString *id, GError **err)
{
    g_autofree char *path = NULL;
    if (!build_locate_image_file(build, &path, err))
        return false;
    if (!path && g_str_has_prefix(reference, LOCAL_IMAGE_PREFIX))
        return fail_with_code(
            err, ERROR_TASK,
            "Podman on this machine does not have the image %s (%s), which is in no registry",
            build->environment->specification, reference);
    if (!path)
        return pull_image(build, "docker://", reference, id, err);
    bool is_loaded = is_sif_file(path) ? pull_image(build, "sif:", path, id, err)
                                       : pull_image(build, "docker-archive:", path, id, NULL) ||
                                             pull_image(build, "oci-archive:", path, id, err);
    unlink(path);
    return is_loaded;
}

static bool build_podman(Build *build, GError **err)
{
    const char *reference = key_value_list_get_value(build->environment->options, OPTION_IMAGE);
    g_autoptr(GString) id = g_string_new(reference);
    if ((!reference || !run_podman(build, STRINGS(build->tool, "image", "exists", reference), NULL, NULL)) &&
        !load_image(build, reference, id, err))
        return false;
    /* The tag includes the location, since two directories of environments can share Podman's storage. */
    Digest digest = compute_digest(build->directory, strlen(build->directory));
    build->image = g_strdup_printf(TAG_PREFIX "%.32s", digest_format_hex(&digest).text);
    return run_podman(build, STRINGS(build->tool, "tag", g_strstrip(id->str), build->image), NULL, err);
}

static bool export_image(const ToolContext *context, const char *tool, const char *image, const char *path,
                         GError **err)
{
    return tool_run_command(context,
                            &(ToolCommand){.arguments = STRINGS(tool, "save", "--format", "docker-archive",
                                                                "--output", path, image)},
                            err);
}

/* Podman removes the layers only if no other tag refers to them. */
static void remove_image(const char *tool, const char *image)
{
    const ToolContext context = {.listener = &(EnvironmentListener){0}, .label = ""};
    tool_run_command(&context, &(ToolCommand){.arguments = STRINGS(tool, "rmi", image)}, NULL);
}

static void append_run_arguments(const ContainerOptions *options, GStrvBuilder *arguments)
{
    /* The tracer identifies processes by their ids, so those must be the host's. */
    g_autofree char *descriptors = g_strdup_printf("--preserve-fds=%d", options->descriptor_count);
    g_strv_builder_add_many(arguments, "run", "--rm", "--pull=never", "--pid=host", "--network=host",
                            "--volume=/dev/shm:/dev/shm", "--uts=host", "--read-only",
                            "--read-only-tmpfs=false", "--image-volume=ignore", "--no-healthcheck",
                            "--http-proxy=false", "--security-opt=label=disable",
                            "--entrypoint=", "--workdir=/", descriptors, NULL);
    /* Rootless Podman maps root to the caller, who so owns the files; keep-id would need subordinate ids.
     * Without capabilities, file permissions apply as they do outside. */
    g_strv_builder_add_many(arguments, "--user=0:0", getuid() == 0 ? NULL : "--cap-drop=all", NULL);
    if (options->is_interactive)
        g_strv_builder_add_many(arguments, "--interactive", isatty(STDIN_FILENO) ? "--tty" : NULL, NULL);
    if (g_strcmp0(options->gpu_vendor, "amd") == 0)
        g_strv_builder_add_many(arguments, "--device=/dev/kfd", "--device=/dev/dri", NULL);
    else if (options->gpu_vendor)
        g_strv_builder_add(arguments, "--device=nvidia.com/gpu=all");
}

const EnvironmentKind podman_kind = {
    .name = "podman",
    .key = "container",
    .tools = STRINGS("podman"),
    .install_hint = "install it from your distribution, or use Apptainer, which needs no root: `micromamba "
                    "install -c conda-forge apptainer`",
    .options = IMAGE_OPTIONS,
    .is_host_specific = true,
    .resolve = resolve_image,
    .build = build_podman,
    .pin_image = pin_image,
    .export_image = export_image,
    .append_run_arguments = append_run_arguments,
    .missing_image_message = "image not known",
    .remove_image = remove_image,
};
