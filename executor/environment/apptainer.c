/* apptainer.c: containers that Apptainer runs, from a SIF file in the installation. */
#include "executor/environment/image.h"
#include "support/files.h"
#include "support/json_read.h"

#include <unistd.h>

/* Where locking leaves the image that it has converted, for the build. */
static char *format_converted_path(const char *pinned)
{
    Digest digest = compute_digest(pinned, strlen(pinned));
    g_autofree char *base = environment_get_base_directory();
    return g_build_filename(base, DOWNLOADS_DIRECTORY, digest_format_hex(&digest).text, NULL);
}

/* Apptainer does not report the digest of what it pulls. Its cache is an OCI layout, though, so after a pull
 * into an empty one the index names the manifest. */
static char *pin_image(Resolution *resolution, const char *reference, bool may_pull, GError **err)
{
    g_autofree char *unique = g_uuid_string_random(), *directory = format_converted_path(unique);
    if (!may_pull ||
        (g_mkdir_with_parents(directory, S_IRWXU) != 0 && !fail_errno(err, "cannot create %s", directory)))
        return NULL;
    g_autofree char *path = g_build_filename(directory, INSTALLED_SIF_NAME, NULL);
    g_autofree char *index_path = g_build_filename(directory, "cache/blob/index.json", NULL);
    g_autofree char *source = g_strconcat("docker://", reference, NULL);
    g_autofree char *cache = g_strconcat("APPTAINER_CACHEDIR=", directory, NULL);
    g_autofree char *old_cache = g_strconcat("SINGULARITY_CACHEDIR=", directory, NULL);
    const ToolCommand pull = {.arguments = STRINGS("build", path, source),
                              .variables = STRINGS(cache, old_cache, "APPTAINER_DISABLE_CACHE")};
    char *pinned = NULL;
    if (resolution_run_tool(resolution, &pull, err)) {
        json_auto_t *index = json_load_file(index_path, 0, NULL);
        g_autofree char *repository = get_image_repository(reference);
        pinned = g_strconcat(
            repository, "@",
            json_get_string_field(json_array_get(json_object_get(index, "manifests"), 0), "digest"), NULL);
        g_autofree char *converted_path = format_converted_path(pinned);
        files_rename(path, converted_path);
    }
    files_remove(directory, NULL);
    return pinned;
}

static bool convert_image(const Build *build, const char *transport, const char *name, GError **err)
{
    g_autofree char *source = g_strconcat(transport, name, NULL);
    return build_run_command(
        build, &(ToolCommand){.arguments = STRINGS(build->tool, "build", build->image, source)}, err);
}

static bool build_apptainer(Build *build, GError **err)
{
    g_autofree char *path = NULL;
    if (!build_locate_image_file(build, &path, err))
        return false;
    build->image = g_build_filename(build->source_directory, INSTALLED_SIF_NAME, NULL);
    if (path && is_sif_file(path))
        return files_rename(path, build->image) || fail_errno(err, "cannot create %s", build->image);
    if (path && g_str_has_suffix(path, ".sif"))
        return fail(err, "%s is not a SIF image", build->environment->specification);
    if (path)
        return (convert_image(build, "docker-archive:", path, NULL) ||
                convert_image(build, "oci-archive:", path, err)) &&
               files_remove(path, err);
    /* Apptainer rejects a reference that has both a tag and a digest. */
    const char *reference = key_value_list_get_value(build->environment->options, OPTION_IMAGE);
    if (!strchr(reference, '@'))
        return fail(err, "the image %s is in no registry, so only Podman can find it",
                    build->environment->specification);
    g_autofree char *repository = get_image_repository(reference);
    g_autofree char *name = g_strconcat(repository, strchr(reference, '@'), NULL);
    g_autofree char *converted_path = format_converted_path(name);
    return files_rename(converted_path, build->image) || convert_image(build, "docker://", name, err);
}

static void append_run_arguments(const ContainerOptions *options, GStrvBuilder *arguments)
{
    /* The site's own mounts are left out, so that every path is either traced or the image's. */
    g_strv_builder_add_many(arguments, "--silent", "exec", "--cleanenv", "--no-eval", "--no-mount",
                            "home,tmp,cwd,hostfs,bind-paths", "--bind", "/etc/hosts", "--pwd", "/", NULL);
    if (getuid() == 0) /* root in a container lacks capabilities that Apptainer would otherwise request */
        g_strv_builder_add(arguments, "--userns");
    if (options->gpu_vendor)
        g_strv_builder_add(arguments, g_str_equal(options->gpu_vendor, "amd") ? "--rocm" : "--nv");
}

const EnvironmentKind apptainer_kind = {
    .name = "apptainer",
    .key = "container",
    .tools = STRINGS("apptainer", "singularity"),
    .install_hint =
        "try `module load apptainer`, or `micromamba install -c conda-forge apptainer`, which needs no root",
    .options = IMAGE_OPTIONS,
    .resolve = resolve_image,
    .build = build_apptainer,
    .pin_image = pin_image,
    .append_run_arguments = append_run_arguments,
};
