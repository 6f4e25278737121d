/* Reads a repository with the plumbing commands of the git program. */
#include "engine/git/backend.h"

#include <stdlib.h>
#include <string.h>

static const char *skip_fields(const char *record, int count)
{
    for (; count > 0 && strchr(record, ' '); count--)
        record = strchr(record, ' ') + 1;
    return record;
}

/* See "Porcelain Format Version 2" in git-status(1). */
static void parse_status_record(const char *record, WorkTreeStatus *status)
{
    if (g_str_has_prefix(record, "# branch.oid ") && !g_str_has_suffix(record, " (initial)"))
        status->commit = g_strdup(skip_fields(record, 2));
    if (g_str_has_prefix(record, "# branch.head ") && !g_str_has_suffix(record, " (detached)"))
        status->branch = g_strdup(skip_fields(record, 2));
    if (record[0] == '#')
        return;
    const char *path = skip_fields(record, record[0] == '1' ? 8 : record[0] == 'u' ? 10 : 1);
    /* After `git rm --cached`, a later record lists the file again, as untracked. */
    bool is_deleted = record[0] == '1' && (record[2] == 'D' || record[3] == 'D');
    g_hash_table_insert(status->changed_paths, g_strdup(path), GINT_TO_POINTER(is_deleted));
}

static const char *find_config_value(GBytes *config, const char *section, const char *name, const char *key)
{
    g_autofree char *prefix = g_strdup_printf("%s.%s.%s\n", section, name, key);
    for (const char *record = NULL; (record = get_next_record(config, record));)
        if (g_str_has_prefix(record, prefix))
            return record + strlen(prefix);
    return NULL;
}

/* As configured, and not as a url.*.insteadOf rule would rewrite it for this machine. */
static char *read_remote_url(const Repository *repository, const char *branch)
{
    g_autoptr(GBytes) config = run_git(repository->root, GIT_ARGUMENTS("config", "-z", "--list"), NULL, NULL);
    const char *upstream = branch ? find_config_value(config, "branch", branch, "remote") : NULL;
    return g_strdup(find_config_value(config, "remote", upstream ? upstream : "origin", "url"));
}

static bool read_status(Repository *repository, const char *path, WorkTreeStatus *status, GError **err)
{
    g_autofree char *pathspec = path ? g_strconcat(":(literal)", path, NULL) : NULL;
    g_autoptr(GBytes) output = run_git(
        repository->root,
        GIT_ARGUMENTS("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
                      path ? "--untracked-files=no" : "--untracked-files=normal", "--", pathspec),
        NULL, err);
    for (const char *record = NULL; (record = get_next_record(output, record));)
        parse_status_record(record, status);
    if (output && !path)
        status->remote_url = read_remote_url(repository, status->branch);
    return output;
}

static bool list_index(Repository *repository, GHashTable *index)
{
    g_autoptr(GBytes) output = run_git(repository->root, GIT_ARGUMENTS("ls-files", "-z", "-t"), NULL, NULL);
    for (const char *record = NULL; (record = get_next_record(output, record));)
        g_hash_table_insert(index, g_strdup(skip_fields(record, 1)), GINT_TO_POINTER(record[0] == 'S'));
    return output;
}

static IgnoreStatus match_ignore_rules(Repository *repository, const char *path)
{
    enum { SOURCE, LINE_NUMBER, PATTERN, PATH, FIELD_COUNT };
    g_autofree char *request = g_strconcat("./", path, NULL); /* a leading colon would be pathspec magic */
    if (!coprocess_send_request(
            &repository->check_ignore, repository->root,
            GIT_ARGUMENTS("check-ignore", "--stdin", "-z", "--verbose", "--non-matching", "--no-index"),
            request, strlen(request) + 1))
        return IGNORE_UNKNOWN;
    bool is_ignored = false;
    for (int i = 0; i < FIELD_COUNT; i++) {
        g_autofree char *field = coprocess_read_field(&repository->check_ignore, '\0');
        if (!field)
            return IGNORE_UNKNOWN;
        is_ignored |= i == PATTERN && field[0] != '\0' && field[0] != '!';
    }
    return is_ignored ? IGNORE_YES : IGNORE_NO;
}

static bool list_commit(Repository *repository, const char *commit, GHashTable *entries)
{
    g_autoptr(GBytes) output =
        run_git(repository->root, GIT_ARGUMENTS("ls-tree", "-r", "-z", "--", commit), NULL, NULL);
    /* Each record is "MODE TYPE ID\tPATH". */
    for (const char *record = NULL; (record = get_next_record(output, record));) {
        const char *id = skip_fields(record, 2), *tab = strchr(id, '\t');
        if (!tab)
            return false;
        GitTreeEntry entry = {.mode = (unsigned)strtoul(record, NULL, 8)};
        g_strlcpy(entry.object_id, id, MIN(sizeof entry.object_id, (size_t)(tab - id) + 1));
        g_hash_table_insert(entries, g_strdup(tab + 1), g_memdup2(&entry, sizeof entry));
    }
    return output;
}

static GBytes *read_blob(Repository *repository, const char *object_id)
{
    GitCoprocess *process = &repository->cat_file;
    g_autofree char *request = g_strconcat(object_id, "\n", NULL);
    /* The reply is "SIZE\nCONTENTS\n", or "ID missing\n". */
    g_autofree char *header =
        coprocess_send_request(process, repository->root, GIT_ARGUMENTS("cat-file", "--batch=%(objectsize)"),
                               request, strlen(request))
            ? coprocess_read_field(process, '\n')
            : NULL;
    guint64 size = 0;
    if (!header || !g_ascii_string_to_unsigned(header, 10, 0, G_MAXSSIZE, &size, NULL))
        return NULL;
    g_autofree char *data = g_malloc(size + 1);
    if (fread(data, 1, size + 1, process->replies) == size + 1)
        return g_bytes_new_take(g_steal_pointer(&data), size);
    coprocess_stop(process);
    return NULL;
}

static void stop_coprocesses(Repository *repository)
{
    coprocess_stop(&repository->check_ignore);
    coprocess_stop(&repository->cat_file);
}

const GitBackend git_cli_backend = {read_status, list_index, match_ignore_rules,
                                    list_commit, read_blob,  stop_coprocesses};
