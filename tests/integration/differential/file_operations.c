#include "tests/integration/differential/file_operations.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *project_directory, *external_directory;
    char project_root[PATH_MAX / 2];
    char temporary_directory[32]; /* empty until it is used */
    bool has_changed_directory, hashes_symlinks;
    size_t operation_index;
    Observations observations;
    FILE *output;
} Interpreter;

typedef struct {
    const char *argument; /* as written */
    char path[PATH_MAX];  /* the last argument, expanded */
} Operands;

static bool expand_base(Interpreter *interpreter, const char *text, char path[PATH_MAX])
{
    if (text[0] == 'T' && !interpreter->temporary_directory[0]) {
        snprintf(interpreter->temporary_directory, sizeof interpreter->temporary_directory,
                 "/tmp/file-operations-XXXXXX");
        if (!mkdtemp(interpreter->temporary_directory))
            abort();
    }
    if (text[0] == 'P')
        snprintf(path, PATH_MAX, "%s/%s%s", interpreter->project_root, interpreter->project_directory,
                 text + 1);
    else if (text[0] == 'E' || text[0] == 'T')
        snprintf(path, PATH_MAX, "%s%s",
                 text[0] == 'E' ? interpreter->external_directory : interpreter->temporary_directory,
                 text + 1);
    else
        return false;
    return true;
}

/* A leading "../" applies only after a chdir, so no path leaves the program's own directories. */
static void expand_path(Interpreter *interpreter, const char *text, char path[PATH_MAX])
{
    if (expand_base(interpreter, text, path))
        return;
    if (interpreter->has_changed_directory)
        snprintf(path, PATH_MAX, "%s", text);
    else
        snprintf(path, PATH_MAX, "%s/%s", interpreter->project_directory, text + (text[0] == '.' ? 3 : 0));
}

static bool read_file(Interpreter *interpreter, const Operands *operands)
{
    int fd = open(operands->path, O_RDONLY);
    if (fd < 0)
        return false;
    char buffer[256];
    ssize_t size = 0;
    while ((size = read(fd, buffer, sizeof buffer)) > 0)
        fwrite(buffer, 1, (size_t)size, interpreter->output);
    close(fd);
    return size == 0;
}

static bool stat_path(Interpreter *interpreter, const Operands *operands)
{
    struct stat status;
    return stat(operands->path, &status) == 0 &&
           fprintf(interpreter->output, "type %d, size %ld", IFTODT(status.st_mode),
                   S_ISREG(status.st_mode) ? (long)status.st_size : 0) > 0;
}

static bool lstat_path(Interpreter *interpreter, const Operands *operands)
{
    struct stat status;
    return lstat(operands->path, &status) == 0 &&
           fprintf(interpreter->output, "type %d", IFTODT(status.st_mode)) > 0;
}

static bool list_directory(Interpreter *interpreter, const Operands *operands)
{
    struct dirent **entries = NULL;
    int count = scandir(operands->path, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            fprintf(interpreter->output, "%s:%d ", entries[i]->d_name, entries[i]->d_type);
        free(entries[i]);
    }
    free(entries);
    return count >= 0;
}

static bool write_text(const char *path, int flags, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | flags, 0666);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0 && close(fd) == 0;
}

static bool create_file(Interpreter *interpreter, const Operands *operands)
{
    (void)interpreter;
    return write_text(operands->path, O_TRUNC, operands->argument);
}

static bool append_to_file(Interpreter *interpreter, const Operands *operands)
{
    (void)interpreter;
    return write_text(operands->path, O_APPEND, operands->argument);
}

static bool record_creation(Interpreter *interpreter)
{
    interpreter->observations.created_mask |= 1U << interpreter->operation_index % 32;
    return true;
}

static bool create_if_missing(Interpreter *interpreter, const Operands *operands)
{
    return access(operands->path, F_OK) == 0 ||
           (create_file(interpreter, operands) && record_creation(interpreter));
}

static bool touch_file(Interpreter *interpreter, const Operands *operands)
{
    (void)interpreter;
    return write_text(operands->path, 0, "");
}

static bool rename_path(Interpreter *interpreter, const Operands *operands)
{
    char source[PATH_MAX];
    expand_path(interpreter, operands->argument, source);
    return rename(source, operands->path) == 0;
}

static bool create_symlink(Interpreter *interpreter, const Operands *operands)
{
    char target[PATH_MAX];
    return symlink(expand_base(interpreter, operands->argument, target) ? target : operands->argument,
                   operands->path) == 0;
}

/* As `ln -sfn`. */
static bool replace_symlink(Interpreter *interpreter, const Operands *operands)
{
    unlink(operands->path);
    return create_symlink(interpreter, operands);
}

static bool create_directory(Interpreter *interpreter, const Operands *operands)
{
    (void)interpreter;
    return mkdir(operands->path, 0777) == 0;
}

/* As `mkdir -p` does for its last component. */
static bool ensure_directory(Interpreter *interpreter, const Operands *operands)
{
    struct stat status;
    return (create_directory(interpreter, operands) && record_creation(interpreter)) ||
           (stat(operands->path, &status) == 0 && S_ISDIR(status.st_mode));
}

static bool change_directory(Interpreter *interpreter, const Operands *operands)
{
    bool is_changed = chdir(operands->path) == 0;
    interpreter->has_changed_directory |= is_changed;
    return is_changed;
}

static bool remove_path(Interpreter *interpreter, const Operands *operands)
{
    (void)interpreter;
    return remove(operands->path) == 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

/* As `rm -rf`. */
static bool remove_tree(Interpreter *interpreter, const Operands *operands)
{
    (void)interpreter;
    errno = nftw(operands->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0 ? 0 : errno;
    return true;
}

static const struct {
    const char *verb;
    bool (*run)(Interpreter *interpreter, const Operands *operands);
} verbs[] = {
    {"read", read_file},
    {"stat", stat_path},
    {"lstat", lstat_path},
    {"list", list_directory},
    {"create", create_file},
    {"append", append_to_file},
    {"default", create_if_missing},
    {"touch", touch_file},
    {"rename", rename_path},
    {"symlink", create_symlink},
    {"relink", replace_symlink},
    {"mkdir", create_directory},
    {"ensure", ensure_directory},
    {"chdir", change_directory},
    {"remove", remove_path},
    {"rmtree", remove_tree},
};

/* A task that passes through a symlink and then replaces it has changed its own input, whatever it prints. */
static void hash_passed_symlinks(unsigned *hash, char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char target[PATH_MAX];
        *slash = '\0';
        ssize_t length = readlink(path, target, sizeof target);
        *slash = '/';
        for (ssize_t i = 0; i < length; i++)
            *hash = 131 * *hash + (unsigned char)target[i];
    }
}

static void run_operation(Interpreter *interpreter, const char *operation)
{
    char text[256];
    snprintf(text, sizeof text, "%s", operation);
    char *rest = text;
    const char *verb = strsep(&rest, ",");
    Operands operands = {.argument = strsep(&rest, ",")};
    if (!operands.argument)
        abort();
    expand_path(interpreter, rest ? rest : operands.argument, operands.path);
    if (interpreter->hashes_symlinks) {
        bool follows_last = strstr("read stat list create append default touch chdir", verb);
        char path[PATH_MAX + 1];
        snprintf(path, sizeof path, "%s%s", operands.path, follows_last ? "/" : "");
        hash_passed_symlinks(&interpreter->observations.errno_hash, path);
    }
    fprintf(interpreter->output, "%s: ", operation);
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++) {
        if (strcmp(verbs[i].verb, verb) != 0)
            continue;
        errno = 0;
        bool succeeded = verbs[i].run(interpreter, &operands);
        /* The mkdir() of "ensure" and the like fail in each later run, which must not justify a rerun. */
        int error = !succeeded || verbs[i].run == remove_tree ? errno : 0;
        interpreter->observations.errno_hash = 131 * interpreter->observations.errno_hash + (unsigned)error;
        fputs(succeeded ? "\n" : "failed\n", interpreter->output);
    }
}

Observations run_file_operations(const char *project_directory, const char *external_directory,
                                 char *const *operations, size_t count, FILE *output)
{
    Interpreter interpreter = {
        .project_directory = project_directory,
        .external_directory = external_directory,
        .output = output,
        /* The traced interpreter prints to stdout, and must make no calls but the program's. */
        .hashes_symlinks = output != stdout};
    if (!getcwd(interpreter.project_root, sizeof interpreter.project_root))
        abort();
    for (; interpreter.operation_index < count; interpreter.operation_index++)
        run_operation(&interpreter, operations[interpreter.operation_index]);
    if (interpreter.temporary_directory[0])
        nftw(interpreter.temporary_directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return interpreter.observations;
}
