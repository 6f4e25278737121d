#include "executor/environment/installation.h"

#include "support/files.h"
#include "support/json_read.h"
#include "support/units.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { RECORD_FORMAT = 1, LOCK_RETRY_US = 50 * 1000, WAIT_NOTICE_RETRY_COUNT = 20 };

char *installation_format_directory(const EnvironmentKind *kind, const char *id)
{
    Digest digest = {0};
    environment_parse_id(id, &digest);
    struct utsname system;
    uname(&system);
    g_autofree char *base = environment_get_base_directory();
    return g_strdup_printf("%s/%s-%.32s-%s", base, kind->name, digest_format_hex(&digest).text,
                           kind->is_host_specific ? system.nodename : system.machine);
}

int installation_open_lock(const char *directory)
{
    g_autofree char *path = g_strconcat(directory, ".lock", NULL);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static Installation *create_installation(const EnvironmentKind *kind, const char *directory)
{
    Installation *installation = g_new(Installation, 1);
    *installation =
        (Installation){.kind = kind,
                       .directory = g_strdup(directory),
                       .prefix = kind->prefix ? g_build_filename(directory, kind->prefix, NULL) : NULL,
                       .source_directory = g_build_filename(directory, "source", NULL),
                       .lock_fd = -1};
    return installation;
}

static const char *get_checked_directory(const Installation *installation)
{
    return installation->prefix ? installation->prefix : installation->source_directory;
}

Installation *installation_open(const char *directory)
{
    g_autofree char *path = g_build_filename(directory, INSTALLATION_RECORD, NULL);
    json_auto_t *record = json_load_file(path, 0, NULL);
    const EnvironmentKind *kind = kind_find_by_name(json_get_string_field(record, "kind"));
    /* Installed files contain their own path, so a directory that was moved is useless. */
    if (!kind || json_get_integer_field(record, "format") != RECORD_FORMAT ||
        g_strcmp0(json_get_string_field(record, "directory"), directory) != 0)
        return NULL;
    g_autoptr(Installation) installation = create_installation(kind, directory);
    g_autofree char *manifest = g_build_filename(directory, "manifest", NULL);
    g_autofree char *required_file =
        kind->required_file ? g_build_filename(installation->prefix, kind->required_file, NULL) : NULL;
    installation->record = json_incref(record);
    installation->variables = json_object_get(record, "variables");
    installation->image = json_get_string_field(record, "image");
    installation->manifest = file_manifest_open(get_checked_directory(installation), manifest);
    bool is_usable = installation->manifest && (kind->prefix || installation->image) &&
                     (!required_file || access(required_file, F_OK) == 0);
    return is_usable ? g_steal_pointer(&installation) : NULL;
}

void installation_release(Installation *installation)
{
    if (!installation)
        return;
    file_manifest_close(installation->manifest);
    json_decref(installation->record);
    fd_clear(&installation->lock_fd);
    g_free(installation->directory);
    g_free(installation->prefix);
    g_free(installation->source_directory);
    g_free(installation);
}

void installation_invalidate(const Installation *installation)
{
    g_autofree char *path = g_build_filename(installation->directory, INSTALLATION_RECORD, NULL);
    unlink(path);
}

static bool write_record(const Build *build, const Installation *installation, GError **err)
{
    g_autofree char *manifest = g_build_filename(build->directory, "manifest", NULL);
    g_autofree char *path = g_build_filename(build->directory, INSTALLATION_RECORD, NULL);
    json_auto_t *record = json_pack(
        "{si sf ss ss ss ss sO ss*}", "format", RECORD_FORMAT, "time", get_unix_seconds(), "kind",
        build->kind->name, "id", build->environment->id, "specification", build->environment->specification,
        "directory", build->directory, "variables", build->variables, "image", build->image);
    g_autofree char *text = record ? json_dumps(record, JSON_INDENT(1)) : NULL;
    if (!text)
        return fail(err, "the path %s is not UTF-8; set " ENVIRONMENTS_VARIABLE, build->directory);
    /* A truncated record is not valid JSON. What a power failure does to other files, the manifest shows. */
    return file_manifest_write(get_checked_directory(installation), manifest, err) &&
           files_write(path, text, strlen(text), err);
}

static bool build_installation(const EnvironmentKind *kind, const Environment *environment,
                               const InstallationOptions *options, const char *directory, int lock_fd,
                               GError **err)
{
    g_autoptr(Installation) installation = create_installation(kind, directory);
    g_autofree char *label = g_strconcat("building ", environment->specification, NULL);
    g_autofree char *scratch_directory = g_build_filename(directory, "scratch", NULL);
    json_auto_t *variables = json_object();
    /* A container tool can leave a daemon, which would hold the lock for ever. */
    Build build = {.kind = kind,
                   .environment = environment,
                   .root = options->root,
                   .supplier = options->supplier,
                   .tool_context = {&options->listener, label, kind->prefix ? lock_fd : 0},
                   .directory = directory,
                   .source_directory = installation->source_directory,
                   .scratch_directory = scratch_directory,
                   .prefix = installation->prefix,
                   .variables = variables};
    listener_report_notice(&options->listener, "building the %s environment %s in %s", kind->key,
                           environment->specification, directory);
    gint64 start_time = g_get_monotonic_time();
    installation_invalidate(installation);
    bool is_built = files_remove(directory, err) &&
                    (mkdir(directory, S_IRWXU) == 0 || fail_errno(err, "cannot create %s", directory)) &&
                    build_environment_directory(&build, err) && write_record(&build, installation, err);
    g_free(build.tool);
    g_free(build.image);
    if (!is_built) {
        files_remove(directory, NULL);
        return fail_with_context(err, "while building the environment %s", environment->specification);
    }
    g_autofree char *duration = format_duration(get_seconds_since(start_time));
    listener_report_notice(&options->listener, "built %s in %s", environment->specification, duration);
    return true;
}

/* Sets `*installation` if it is built and this process now shares its lock. Otherwise builds it, if no other
 * process holds the lock. */
static bool try_acquire(const EnvironmentKind *kind, const Environment *environment,
                        const InstallationOptions *options, Installation **installation, GError **err)
{
    g_autofree char *directory = installation_format_directory(kind, environment->id);
    g_auto(Fd) lock_fd = installation_open_lock(directory);
    if (lock_fd < 0 || flock(lock_fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ||
               fail_errno(err, "cannot lock %s (" ENVIRONMENTS_VARIABLE " sets its location)", directory);
    if (!(*installation = installation_open(directory))) {
        /* Changing the lock's type releases it first, so another process may have built it meanwhile. */
        if (flock(lock_fd, LOCK_EX | LOCK_NB) != 0)
            return true;
        g_autoptr(Installation) existing = installation_open(directory);
        if (!existing && !build_installation(kind, environment, options, directory, lock_fd, err))
            return false;
        if (flock(lock_fd, LOCK_SH | LOCK_NB) != 0)
            return true;
        if (!(*installation = installation_open(directory)))
            return fail_with_code(err, ERROR_SYSTEM, "the environment in %s is incomplete after its build",
                                  directory);
    }
    futimens(lock_fd, NULL); /* the time of its last use, for gc */
    (*installation)->lock_fd = g_steal_fd(&lock_fd);
    return true;
}

Installation *installation_acquire(const Environment *environment, const InstallationOptions *options,
                                   GError **err)
{
    const EnvironmentKind *kind = kind_select(environment, err);
    g_autofree char *base = environment_get_base_directory();
    if (kind && g_mkdir_with_parents(base, S_IRWXU) != 0) {
        error_set_errno(err, ERROR_SYSTEM, "cannot create %s (" ENVIRONMENTS_VARIABLE " sets its location)",
                        base);
        return NULL;
    }
    Installation *installation = NULL;
    for (int retry_count = 0; kind && try_acquire(kind, environment, options, &installation, err) &&
                              !installation && listener_check_cancellation(&options->listener, err);
         retry_count++) {
        if (retry_count == WAIT_NOTICE_RETRY_COUNT)
            listener_report_notice(&options->listener,
                                   "waiting for another task that is building or using the environment %s",
                                   environment->specification);
        g_usleep(LOCK_RETRY_US);
    }
    return installation;
}
