#include "executor/environment/image.h"

#include "executor/environment/installation.h"
#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

#define DIGEST_PATTERN "sha256:[0-9a-f]{64}"
#define NAME_PATTERN "[A-Za-z0-9][\\w.:/-]*"

bool is_sif_file(const char *path)
{
    enum { MAGIC_OFFSET = 32 };
    char magic[sizeof "SIF_MAGIC"] = "";
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && pread(fd, magic, sizeof magic - 1, MAGIC_OFFSET) > 0 && g_str_equal(magic, "SIF_MAGIC");
}

char *get_image_repository(const char *reference)
{
    char *repository = g_strndup(reference, strcspn(reference, "@")), *colon = strrchr(repository, ':');
    if (colon && !strchr(colon, '/'))
        *colon = '\0';
    return repository;
}

static bool is_pinned(const char *reference)
{
    return g_regex_match_simple("^(" NAME_PATTERN "@)?" DIGEST_PATTERN "\\z", reference, G_REGEX_RAW, 0);
}

/* The lock has a line "REFERENCE PINNED_REFERENCE" for each image. */
static GHashTable *read_lock(const char *path, GError **err)
{
    g_autoptr(GHashTable) pins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *text =
        access(path, F_OK) == 0 ? read_normalized_text(path, IMAGE_LOCK_NAME, err) : g_strdup("");
    g_auto(GStrv) lines = text ? g_strsplit(text, "\n", -1) : NULL;
    for (char **line = lines; line && *line; line++) {
        if (!*g_strstrip(*line) || **line == '#')
            continue;
        g_auto(GStrv) fields = g_strsplit_set(*line, " \t", 2);
        if (!fields[1] || !is_pinned(g_strstrip(fields[1]))) {
            error_set(err, ERROR_INPUT,
                      IMAGE_LOCK_NAME ":%td: expected an image and its digest; delete the line",
                      line - lines + 1);
            return NULL;
        }
        g_hash_table_replace(pins, g_strdup(fields[0]), g_strdup(fields[1]));
    }
    return text ? g_steal_pointer(&pins) : NULL;
}

static bool add_to_lock(const char *path, const char *reference, const char *pinned, GError **err)
{
    g_autoptr(GHashTable) pins = read_lock(path, err); /* again, as a pull takes long */
    if (!pins)
        return false;
    g_hash_table_replace(pins, g_strdup(reference), g_strdup(pinned));
    g_autoptr(GString) text = g_string_new("# Locked by xpflow. Delete a line to follow its tag again.\n");
    guint count = 0;
    g_autofree char **references = (char **)g_hash_table_get_keys_as_array(pins, &count);
    qsort(references, count, sizeof *references, compare_strings);
    for (guint i = 0; i < count; i++)
        g_string_append_printf(text, "%s %s\n", references[i],
                               (char *)g_hash_table_lookup(pins, references[i]));
    return g_file_set_contents(path, text->str, (gssize)text->len, err);
}

/* Sets `*pinned`, unless the lock is outdated and is only being checked. */
static bool lock_reference(Resolution *resolution, const char *reference, char **pinned, GError **err)
{
    g_autofree char *path = resolution_get_path(resolution, IMAGE_LOCK_NAME);
    g_autoptr(GHashTable) pins = read_lock(path, err);
    if (!pins)
        return false;
    const char *locked = g_hash_table_lookup(pins, reference);
    LockMode mode = resolution->options->mode;
    if (!locked && mode == LOCK_FROZEN)
        return fail(err, IMAGE_LOCK_NAME " has no line for %s; run without --frozen to add it", reference);
    /* An image that was built on this machine is the user's own work, like a file: its tag is followed. */
    g_autofree char *current = locked && g_str_has_prefix(locked, LOCAL_IMAGE_PREFIX) && mode != LOCK_FROZEN
                                   ? resolution->kind->pin_image(resolution, reference, false, NULL)
                                   : NULL;
    if (locked && (!current || g_str_equal(current, locked))) {
        *pinned = g_strdup(locked);
        return true;
    }
    bool should_update = false;
    if (!resolution_plan_update(resolution, IMAGE_LOCK_NAME, &should_update, err) || !should_update)
        return resolution->is_outdated;
    *pinned =
        current ? g_steal_pointer(&current) : resolution->kind->pin_image(resolution, reference, true, err);
    return *pinned &&
           (is_pinned(*pinned) || fail_with_code(err, ERROR_TASK,
                                                 "%s reports no digest for the image %s; "
                                                 "name it as IMAGE@sha256:DIGEST",
                                                 resolution->kind->name, reference)) &&
           add_to_lock(path, reference, *pinned, err);
}

static bool resolve_reference(Resolution *resolution, GError **err)
{
    const char *reference = resolution->environment.specification;
    reference += g_str_has_prefix(reference, "docker://") ? strlen("docker://") : 0;
    g_autofree char *pinned = is_pinned(reference) ? g_strdup(reference) : NULL;
    if (!pinned && (location_is_url(reference) ||
                    !g_regex_match_simple("^" NAME_PATTERN "\\z", reference, G_REGEX_RAW, 0)))
        return fail(
            err,
            "'%s' is neither a .sif or .tar file nor an OCI reference such as docker.io/library/python:3.12",
            reference);
    resolution->directory = resolution->options->root;
    bool has_lock = !pinned;
    if (has_lock && !lock_reference(resolution, reference, &pinned, err))
        return false;
    if (resolution->is_outdated)
        return true;
    g_string_append(resolution->identity, g_strrstr(pinned, "sha256:"));
    resolution_add_option(resolution, OPTION_IMAGE, pinned, false);
    return !has_lock || resolution_add_file(resolution, ROLE_LOCK, IMAGE_LOCK_NAME, false, err);
}

bool resolve_image(Resolution *resolution, GError **err)
{
    const char *name = resolution->file_name, *specification = resolution->environment.specification;
    resolution_add_option(resolution, "mounts",
                          key_value_list_get_value(resolution->environment.options, "mounts"), true);
    if (g_str_has_suffix(name, ".def") || g_str_has_suffix(name, "Dockerfile") ||
        g_str_has_suffix(name, "Containerfile"))
        return fail(err, "%s is a recipe, whose builds differ; build it, and name the image", specification);
    bool is_file = specification[0] == '.' || specification[0] == '/' || specification[0] == '~' ||
                   g_str_has_suffix(name, ".tar") ||
                   (g_str_has_suffix(name, ".sif") && !location_is_url(specification));
    return is_file ? resolution_add_file(resolution, ROLE_IMAGE, name, true, err)
                   : resolve_reference(resolution, err);
}

static bool can_reach_registry(const EnvironmentSupplier *supplier, const char *reference)
{
    g_autofree char *host = g_strndup(reference, strcspn(reference, "/"));
    bool is_default = !strchr(reference, '/') || !strpbrk(host, ".:") || g_str_equal(host, "docker.io");
    g_autofree char *url = g_strdup_printf("https://%s/v2/", is_default ? "registry-1.docker.io" : host);
    return supplier->can_download(supplier->user, url);
}

bool build_locate_image_file(const Build *build, char **path, GError **err)
{
    const char *reference = key_value_list_get_value(build->environment->options, OPTION_IMAGE);
    *path = build_get_source_path(build, ROLE_IMAGE);
    if (*path || !reference)
        return *path || fail(err, "the environment names no image");
    if (!build->supplier ||
        (!g_str_has_prefix(reference, LOCAL_IMAGE_PREFIX) && can_reach_registry(build->supplier, reference)))
        return true;
    *path = g_build_filename(build->scratch_directory, "image", NULL);
    return build_fetch_artifact(build, ARTIFACT_IMAGE, *path, err);
}

char *find_installed_image(const Digest *digest)
{
    g_autofree char *identity = format_file_identity(ROLE_IMAGE, digest);
    Digest environment_digest = compute_digest(identity, strlen(identity));
    g_autofree char *id = g_strconcat("container:", digest_format_hex(&environment_digest).text, NULL);
    g_autofree char *directory = installation_format_directory(kind_find_by_name("apptainer"), id);
    g_autoptr(Installation) installation = installation_open(directory);
    return installation && is_sif_file(installation->image) ? g_strdup(installation->image) : NULL;
}
