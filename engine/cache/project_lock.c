#include "engine/cache/project_lock.h"

#include "engine/cache/state_directory.h"
#include "executor/cas/tree.h"
#include "support/files.h"
#include "support/units.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define LOCK_FILE STATE_DIRECTORY "/lock"
#define LOCK_OWNER_PREFIX "xpflow (process "

enum { STARTUP_POLL_US = 2000, STARTUP_POLL_COUNT = 1000 };

/* The contents of the lock file: one for each slot, valid while the slot is locked. */
typedef struct {
    char description[256], workflow[256];
} SlotOwner;

/* Open file description locks: released with their last descriptor, supported by NFS, and queryable. */
static const struct flock file_write_lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

/* Reads the owner of the first slot from `*slot` on that another process has locked. */
static bool find_slot_owner(int fd, int *slot, SlotOwner *owner)
{
    for (; *slot < MAX_RUN_SLOTS && lock_file_is_held(fd, LOCK_FIRST_SLOT + *slot, MAX_RUN_SLOTS - *slot);
         ++*slot) {
        *owner = (SlotOwner){0};
        if (!lock_file_is_held(fd, LOCK_FIRST_SLOT + *slot, 1) ||
            pread(fd, owner, sizeof *owner, *slot * (off_t)sizeof *owner) <= 0)
            continue;
        owner->description[sizeof owner->description - 1] = owner->workflow[sizeof owner->workflow - 1] =
            '\0';
        return true;
    }
    return false;
}

static char *describe_owner(int fd, const char *workflow)
{
    SlotOwner owner;
    for (int slot = 0; find_slot_owner(fd, &slot, &owner); slot++)
        if (*owner.description && (!workflow || g_str_equal(owner.workflow, workflow)))
            return g_strdup(owner.description);
    return g_strdup("another xpflow");
}

static int open_for_queries(const char *root)
{
    g_autofree char *path = g_build_filename(root, LOCK_FILE, NULL);
    return open(path, O_RDONLY | O_CLOEXEC);
}

char *project_describe_lock_owner(const char *root)
{
    g_auto(Fd) fd = open_for_queries(root);
    return lock_file_is_held(fd, LOCK_FIRST_SLOT, MAX_RUN_SLOTS) ? describe_owner(fd, NULL) : NULL;
}

bool project_is_byte_locked(const char *root, int64_t offset)
{
    g_auto(Fd) fd = open_for_queries(root);
    return lock_file_is_held(fd, offset, 1);
}

bool project_is_run_active(const char *root, int64_t run_id)
{
    return project_is_byte_locked(root, lock_file_get_run_offset(run_id));
}

static gint64 get_parent_pid(gint64 pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%" G_GINT64_FORMAT "/status", pid);
    g_autofree char *status = files_read(path, NULL, NULL);
    const char *line = status ? strstr(status, "\nPPid:") : NULL;
    return line ? g_ascii_strtoll(line + strlen("\nPPid:"), NULL, 10) : 0;
}

/* Detects a nested command also if its task has cleared XPFLOW_PROJECT. */
static bool is_ancestor_process(const char *lock_owner)
{
    g_autofree char *host = g_strdup_printf(" on %s, ", g_get_host_name());
    if (!g_str_has_prefix(lock_owner, LOCK_OWNER_PREFIX) || !strstr(lock_owner, host))
        return false;
    gint64 owner_pid = g_ascii_strtoll(lock_owner + strlen(LOCK_OWNER_PREFIX), NULL, 10), pid = getppid();
    while (pid > 0 && pid != owner_pid)
        pid = get_parent_pid(pid);
    return pid > 0;
}

static int reject_nested_command(const char *root, GError **err)
{
    error_set(err, ERROR_INPUT,
              "xpflow cannot change the project in %s from inside one of its own tasks: the run that started "
              "the task holds the lock\n  to run another workflow from a task, give it a project of its own: "
              "mkdir -p DIR/" STATE_DIRECTORY " && cd DIR",
              root);
    return -1;
}

static void write_slot_owner(int fd, int slot, const char *workflow)
{
    g_autofree char *timestamp = format_timestamp(get_unix_seconds());
    SlotOwner owner = {0};
    g_snprintf(owner.description, sizeof owner.description, LOCK_OWNER_PREFIX "%d of %s on %s, since %s)",
               getpid(), g_getenv("USER") ? g_getenv("USER") : "a user", g_get_host_name(), timestamp);
    g_strlcpy(owner.workflow, workflow, sizeof owner.workflow);
    if (pwrite(fd, &owner, sizeof owner, slot * (off_t)sizeof owner) < 0)
        errno = 0; /* the lock works without the text */
}

static int open_lock_file(const char *root, GError **err)
{
    if (g_strcmp0(g_getenv("XPFLOW_PROJECT"), root) == 0)
        return reject_nested_command(root, err);
    if (!state_directory_create(root, err))
        return -1;
    g_autofree char *path = g_build_filename(root, LOCK_FILE, NULL);
    state_directory_create_file(path);
    g_auto(Fd) fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0) {
        bool is_denied = errno == EACCES;
        error_set_errno(err, ERROR_SYSTEM, "cannot lock %s", path);
        if (is_denied)
            error_add_context(err, "this command needs write access to the project; its owner can share it "
                                   "with a group by `chmod g+w` on its directory and one more run");
        return -1;
    }
    SlotOwner owner;
    for (int slot = 0; find_slot_owner(fd, &slot, &owner); slot++)
        if (is_ancestor_process(owner.description))
            return reject_nested_command(root, err);
    return g_steal_fd(&fd);
}

/* Call it after a failed attempt to lock, while errno is that of the attempt. */
static void report_wait(int fd, const char *workflow, LockWaitCallback *on_wait)
{
    g_autofree char *owner = errno == EAGAIN || errno == EACCES ? describe_owner(fd, workflow) : NULL;
    if (owner && on_wait)
        on_wait(owner);
}

int project_acquire_lock(const char *root, LockWaitCallback *on_wait, GError **err)
{
    g_auto(Fd) fd = open_lock_file(root, err);
    if (fd < 0)
        return -1;
    if (fcntl(fd, F_OFD_SETLK, &file_write_lock) != 0) {
        report_wait(fd, NULL, on_wait);
        if (fcntl(fd, F_OFD_SETLKW, &file_write_lock) != 0) {
            error_set_errno(err, ERROR_SYSTEM, "cannot lock %s/" LOCK_FILE, root);
            return -1;
        }
    }
    write_slot_owner(fd, 0, "");
    return g_steal_fd(&fd);
}

int project_acquire_shared_lock(const char *root, LockWaitCallback *on_wait, GError **err)
{
    g_auto(Fd) fd = open_lock_file(root, err);
    return fd >= 0 && project_lock_acquire_byte(fd, LOCK_PROJECT, LOCK_SHARED, NULL, on_wait, err)
               ? g_steal_fd(&fd)
               : -1;
}

int64_t project_lock_get_workflow_offset(const char *workflow)
{
    return lock_file_get_name_offset("workflow", workflow);
}

bool project_lock_acquire_byte(int fd, int64_t offset, ByteLockMode mode, const char *workflow,
                               LockWaitCallback *on_wait, GError **err)
{
    /* LOCK_STARTUP is usually held for milliseconds, which is not worth a message. */
    for (int i = 0; offset == LOCK_STARTUP && i < STARTUP_POLL_COUNT; i++, g_usleep(STARTUP_POLL_US))
        if (lock_file_try_acquire(fd, offset, mode))
            return true;
    if (lock_file_try_acquire(fd, offset, mode))
        return true;
    report_wait(fd, workflow, on_wait);
    return lock_file_acquire(fd, offset, mode) || fail_errno(err, "cannot lock " LOCK_FILE);
}

int project_lock_acquire_slot(int fd, const char *workflow, GError **err)
{
    for (int slot = 0; slot < MAX_RUN_SLOTS; slot++) {
        if (lock_file_try_acquire(fd, LOCK_FIRST_SLOT + slot, LOCK_EXCLUSIVE)) {
            write_slot_owner(fd, slot, workflow);
            return slot;
        }
    }
    error_set(err, ERROR_TRANSIENT, "%d workflows of this project are running, which is the limit",
              MAX_RUN_SLOTS);
    return -1;
}

char *project_format_slot_path(const char *base_path, int slot)
{
    return slot ? g_strdup_printf("%s.%d", base_path, slot) : g_strdup(base_path);
}

GArray *project_list_slot_files(const char *root, const char *name)
{
    GArray *slots = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree char *directory = g_build_filename(root, STATE_DIRECTORY, NULL);
    g_autoptr(GPtrArray) names = files_list_directory(directory);
    for (guint i = 0; names && i < names->len; i++) {
        const char *suffix =
            g_str_has_prefix(names->pdata[i], name) ? (char *)names->pdata[i] + strlen(name) : NULL;
        guint64 slot = 0;
        if (suffix &&
            (!*suffix || (*suffix == '.' &&
                          g_ascii_string_to_unsigned(suffix + 1, 10, 1, MAX_RUN_SLOTS - 1, &slot, NULL))))
            g_array_append_val(slots, (int){(int)slot});
    }
    return slots;
}
