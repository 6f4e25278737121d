/* Each row is an attempt, as a list of accesses; nothing here touches the file system. */
#include "executor/trace/access_analysis.h"
#include "executor/trace/dependencies.h"
#include "tests/support/test.h"

enum {
    STAT = ACCESS_STAT,
    READ = ACCESS_READ,
    LIST = ACCESS_LIST,
    TRUNCATE = ACCESS_REPLACE,
    TOUCH = ACCESS_MODIFY,
    APPEND = ACCESS_MODIFY | ACCESS_APPEND,
    UPDATE = ACCESS_MODIFY | ACCESS_READ,
    REMOVE = ACCESS_REMOVE,
    MKDIR = ACCESS_REPLACE | ACCESS_EXCLUSIVE,
    MKTEMP = MKDIR | ACCESS_OWNER_ONLY,
    MOVE_FROM = ACCESS_READ | ACCESS_REMOVE,
    MOVE_TO = ACCESS_REPLACE | ACCESS_RENAME_TARGET,
    CP_STAT = ACCESS_STAT | ACCESS_INCIDENTAL,
    MAX_PATH_COUNT = 3,
};

/* A state is "-" (missing), "dir", "large", "denied", "->TARGET", or a file's contents. */
typedef struct {
    const char *path, *initial, *final;
    unsigned accesses[4];
} PathHistory;

typedef struct {
    const char *name;
    PathHistory paths[MAX_PATH_COUNT];
    const char *dependencies; /* each as TAG:PATH=STATE */
    const char *side_outputs; /* each as TAG:PATH */
} AnalysisCase;

static PathState parse_state(const char *text, bool is_hashed)
{
    if (g_str_equal(text, "-"))
        return (PathState){.type = FILE_MISSING, .content.kind = CONTENT_MISSING};
    if (g_str_equal(text, "dir"))
        return (PathState){.type = FILE_DIRECTORY, .content.kind = CONTENT_DIRECTORY};
    if (g_str_equal(text, "denied"))
        return (PathState){.type = FILE_INACCESSIBLE, .content.kind = CONTENT_OTHER};
    bool is_large = g_str_equal(text, "large");
    is_hashed &= !is_large;
    return (PathState){.type = g_str_has_prefix(text, "->") ? FILE_SYMLINK : FILE_REGULAR,
                       .content =
                           is_hashed ? digest_dependency_text(text) : (FileDigest){.kind = CONTENT_FILE},
                       .is_hashed = is_hashed,
                       .size = is_large ? LARGE_FILE_SIZE : strlen(text),
                       .stat_hash = g_str_hash(text)};
}

static AccessRecord *add_record(GHashTable *records, const PathHistory *history, bool has_outputs)
{
    AccessRecord *record = register_cleanup(g_new0(AccessRecord, 1), g_free);
    record->path = history->path;
    record->path_class = classify_path(
        register_cleanup(path_classifier_new("/p"), (GDestroyNotify)path_classifier_free), history->path);
    record->initial = parse_state(history->initial, true);
    FileType type = record->initial.type;
    for (size_t i = 0; i < G_N_ELEMENTS(history->accesses) && history->accesses[i]; i++) {
        unsigned flags = get_effective_flags(history->accesses[i], type);
        access_record_add_access(record, flags);
        if (flags & ACCESS_WRITES)
            type = flags & REMOVE ? FILE_MISSING : flags == MKDIR ? FILE_DIRECTORY : FILE_REGULAR;
    }
    if (record->flags & LIST) {
        record->listing_count = 1;
        record->listing = register_cleanup(g_bytes_new(NULL, 0), (GDestroyNotify)g_bytes_unref);
    }
    record->final = parse_state(history->final, false);
    record->final = parse_state(history->final, needs_final_digest(record, has_outputs));
    record->initial.inode = record->final.inode = g_str_hash(history->path);
    g_hash_table_insert(records, (gpointer)record->path, record);
    return record;
}

static AnalysisInput create_input(const PathHistory *paths, bool has_outputs)
{
    GHashTable *records =
        register_cleanup(g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
    for (size_t i = 0; i < MAX_PATH_COUNT && paths[i].path; i++)
        add_record(records, &paths[i], has_outputs);
    return (AnalysisInput){.records = records, .root = "/p", .home = "/home/a", .has_outputs = has_outputs};
}

static JobResult *analyze_case(const AnalysisInput *input)
{
    JobResult *outcome = register_cleanup(job_result_new(), (GDestroyNotify)job_result_free);
    analyze_dependencies(input, outcome);
    analyze_side_outputs(input, outcome);
    return outcome;
}

static const char *describe_content(const Entry *entry, const PathHistory *paths)
{
    const char *const fixed_states[] = {"-", "dir", "denied", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_states) + 2 * MAX_PATH_COUNT; i++) {
        size_t index = i - G_N_ELEMENTS(fixed_states);
        const char *state = i < G_N_ELEMENTS(fixed_states) ? fixed_states[i]
                            : index % 2                    ? paths[index / 2].final
                                                           : paths[index / 2].initial;
        FileDigest content = parse_state(state ? state : "-", true).content;
        if (file_digest_equal(&content, &entry->content) && g_strcmp0(state, "large") != 0)
            return test_format_string("=%s", state);
    }
    return "";
}

static void describe_entries(GString *text, GBytes *entries, const PathHistory *paths)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(entries); entry_reader_next(&reader, &entry);)
        g_string_append_printf(text, "%s%c:%s%s", text->len ? " " : "", entry.tag, entry.path,
                               paths && !dependency_tag_is_listing(entry.tag) &&
                                       entry.tag != DEPENDENCY_OUTPUT_PATH
                                   ? describe_content(&entry, paths)
                                   : "");
}

static void check_cases(const AnalysisCase *cases, size_t case_count, bool has_outputs)
{
    for (const AnalysisCase *row = cases; row < cases + case_count; row++) {
        AnalysisInput input = create_input(row->paths, has_outputs);
        const JobResult *outcome = analyze_case(&input);
        GString *text = g_string_new(NULL);
        describe_entries(text, outcome->project_deps, row->paths);
        describe_entries(text, outcome->system_deps, row->paths);
        const char *dependencies = register_cleanup(g_string_free(text, FALSE), g_free);
        describe_entries(text = g_string_new(NULL), outcome->side_outputs, NULL);
        const char *side_outputs = register_cleanup(g_string_free(text, FALSE), g_free);
        CHECK_THAT(g_str_equal(dependencies, row->dependencies), "%s: the dependencies are '%s', not '%s'",
                   row->name, dependencies, row->dependencies);
        CHECK_THAT(g_str_equal(side_outputs, row->side_outputs), "%s: the side outputs are '%s', not '%s'",
                   row->name, side_outputs, row->side_outputs);
        CHECK_THAT(!outcome->modified_input, "%s: %s counts as edited", row->name, outcome->modified_input);
    }
}

TEST(reads_and_inspections_become_dependencies)
{
    static const AnalysisCase cases[] = {
        {"read", {{"f", "a", "a", {READ}}}, "f:f=a", ""},
        {"failed read", {{"f", "-", "-", {READ}}}, "f:f=-", ""},
        {"denied read", {{"f", "denied", "denied", {READ}}}, "f:f=denied", ""},
        {"access", {{"f", "a", "a", {STAT}}}, "f:f=a", ""},
        {"stat", {{"f", "a", "a", {STAT | ACCESS_GET_MODE}}}, "a:f f:f=a", ""},
        {"stat and read", {{"f", "a", "a", {STAT | ACCESS_GET_MODE, READ}}}, "f:f=a", ""},
        {"stat of a large file", {{"f", "large", "large", {STAT}}}, "m:f", ""},
        {"lstat", {{"f", "a", "a", {STAT | ACCESS_NOFOLLOW}}}, "f:f=a s:f=-", ""},
        {"readlink of a file", {{"f", "a", "a", {ACCESS_NOFOLLOW}}}, "s:f=-", ""},
        {"test -w", {{"d", "dir", "dir", {STAT | ACCESS_TEST_WRITABLE}}}, "b:d f:d=dir", ""},
        {"symlink", {{"l", "->f", "->f", {READ}}, {"f", "a", "a", {READ}}}, "f:f=a s:l=->f", ""},
        {"listing", {{"d", "dir", "dir", {STAT, LIST}}}, "e:d f:d=dir", ""},
        {"software listing", {{"/usr/lib", "dir", "dir", {LIST}}}, "f:/usr/lib=dir l:/usr/lib", ""},
        {"layout", {{"/home", "dir", "dir", {STAT}}, {"results/w", "dir", "dir", {STAT}}}, "", ""},
        {"stat of a result", {{"results/w/a/o", "a", "a", {STAT}}}, "t:results/w/a/o=a", ""},
        {"read and chgrp", {{"f", "a", "a", {READ, ACCESS_SETATTR}}}, "f:f=a", ""},
    };
    check_cases(cases, G_N_ELEMENTS(cases), true);
}

TEST(a_write_hides_only_the_contents_that_it_discards)
{
    static const AnalysisCase cases[] = {
        {"write, read", {{"f", "a", "b", {TRUNCATE, READ}}}, "y:f", "r:f"},
        {"create, read", {{"f", "-", "b", {TRUNCATE, STAT, READ}}}, "y:f", "c:f"},
        {"read, write", {{"f", "a", "b", {READ, TRUNCATE}}}, "f:f=a y:f", "r:f"},
        {"touch, read", {{"f", "a", "a", {TOUCH, READ}}}, "f:f=a y:f", ""},
        {"append", {{"f", "a", "ab", {APPEND}}}, "y:f", "u:f"},
        {"append, read", {{"f", "a", "ab", {APPEND, READ}}}, "f:f=a y:f", "u:f"},
        {"append to nothing, read", {{"f", "-", "b", {APPEND, READ}}}, "f:f=- y:f", "c:f"},
        {"open for update", {{"f", "a", "a", {UPDATE}}}, "f:f=a y:f", ""},
        {"remove", {{"f", "a", "-", {REMOVE}}}, "f:f=-", "r:f"},
        {"unlink of a directory", {{"d", "dir", "dir", {REMOVE | ACCESS_UNLINK}}}, "f:d=dir", ""},
        {"read, remove", {{"f", "a", "-", {READ, REMOVE}}}, "f:f=a", "r:f"},
        {"create, remove", {{"f", "-", "-", {TRUNCATE, REMOVE}}}, "y:f", "c:f"},
        {"remove, create", {{"f", "a", "b", {REMOVE, TRUNCATE}}}, "o:f y:f", "r:f"},
        {"failed remove", {{"f", "-", "-", {REMOVE}}}, "f:f=-", ""},
        {"remove nothing, create", {{"f", "-", "b", {REMOVE, TRUNCATE}}}, "y:f", "c:f"},
        {"outside", {{"/data/f", "a", "b", {TRUNCATE}}}, "f:/data=dir x:/data/f y:/data/f", ""},
    };
    check_cases(cases, G_N_ELEMENTS(cases), true);
}

TEST(a_path_that_is_inspected_and_then_written_must_stay_as_the_task_left_it)
{
    static const AnalysisCase cases[] = {
        {"create if missing", {{"f", "-", "b", {STAT, TRUNCATE}}}, "c:f=b y:f", "c:f"},
        {"create after a failed read", {{"f", "-", "b", {READ, TRUNCATE}}}, "c:f=b y:f", "c:f"},
        {"touch nothing, read", {{"f", "-", "", {TOUCH, READ}}}, "c:f= y:f", "c:f"},
        {"stat, overwrite", {{"f", "a", "b", {STAT, TRUNCATE}}}, "o:f=b y:f", "r:f"},
        {"cp", {{"f", "a", "b", {CP_STAT, TRUNCATE, READ}}}, "y:f", "r:f"},
        {"cp -n, read", {{"f", "-", "b", {CP_STAT, TRUNCATE, READ}}}, "c:f=b y:f", "c:f"},
        {"shared log", {{"/data/log", "a", "ab", {STAT, APPEND}}}, "f:/data=dir o:/data/log y:/data/log", ""},
        {"mkdir -p, new", {{"d", "-", "dir", {MKDIR, LIST}}}, "c:d=dir e:d", "c:d"},
        {"mkdir -p, unused", {{"d", "dir", "dir", {MKDIR, STAT | ACCESS_CONFIRMS_MKDIR}}}, "f:d=dir", ""},
        {"mkdir -p, cache",
         {{"/tmp/d", "dir", "dir", {MKDIR, STAT | ACCESS_CONFIRMS_MKDIR}}},
         "c:/tmp/d=dir f:/tmp=dir",
         ""},
        {"mkdir -p, write",
         {{"d", "dir", "dir", {MKDIR, STAT | ACCESS_CONFIRMS_MKDIR}}, {"d/f", "-", "b", {TRUNCATE}}},
         "c:d=dir y:d/f",
         "c:d/f"},
        {"failed mkdir, later stat", {{"d", "dir", "dir", {MKDIR, STAT}}}, "f:d=dir", ""},
        {"failed mkdir", {{"d", "dir", "dir", {MKDIR}}}, "f:d=dir", ""},
        {"lock", {{"d", "-", "-", {MKDIR, REMOVE}}}, "f:d=-", "c:d"},
        {"missing in a new directory",
         {{"d", "-", "dir", {MKDIR}}, {"d/f", "-", "-", {READ}}},
         "c:d=dir f:d/f=-",
         "c:d"},
        {"symlink if missing", {{"l", "-", "->f", {STAT, MKDIR, READ}}}, "s:l=->f y:l", "c:l"},
    };
    check_cases(cases, G_N_ELEMENTS(cases), true);
}

TEST(temporary_files_renames_and_sqlite_files_leave_only_real_dependencies)
{
    static const AnalysisCase cases[] = {
        {"temporary directory",
         {{"/tmp/x", "-", "dir", {MKTEMP, LIST}}, {"/tmp/x/f", "-", "b", {STAT, TRUNCATE, READ}}},
         "",
         ""},
        {"atomic write",
         {{"x", "-", "-", {MKTEMP, MOVE_FROM}}, {"f", "a", "b", {MOVE_TO}}},
         "y:f",
         "r:f c:x"},
        {"moved and back",
         {{"f", "a", "a", {MOVE_FROM, MOVE_TO}}, {"g", "-", "-", {MOVE_TO, READ, MOVE_FROM}}},
         "f:f=a y:f",
         "c:g"},
        {"query",
         {{"db", "a", "a", {UPDATE}}, {"db-wal", "-", "", {STAT, UPDATE}}, {"db-shm", "x", "y", {UPDATE}}},
         "c:db-wal= f:db=a y:db",
         ""},
        {"query with a pending log",
         {{"db", "a", "a", {UPDATE}}, {"db-wal", "b", "b", {UPDATE}}},
         "f:db=a f:db-wal=b y:db y:db-wal",
         ""},
        {"no database", {{"x-shm", "a", "a", {READ}}}, "f:x-shm=a", ""},
    };
    check_cases(cases, G_N_ELEMENTS(cases), true);
}

TEST(a_task_without_outputs_depends_on_what_it_wrote)
{
    static const AnalysisCase cases[] = {
        {"write", {{"f", "a", "b", {TRUNCATE}}}, "w:f=b", "r:f"},
        {"touch", {{"f", "a", "a", {TOUCH}}}, "w:f=a", ""},
        {"directory",
         {{"d", "-", "dir", {MKDIR}}, {"d/f", "-", "b", {TRUNCATE}}},
         "w:d=dir w:d/f=b",
         "c:d c:d/f"},
    };
    check_cases(cases, G_N_ELEMENTS(cases), false);
    AnalysisInput input = create_input((PathHistory[MAX_PATH_COUNT]){{"log", "a", "ab", {APPEND}}}, false);
    CHECK_CONTAINS(analyze_case(&input)->uncacheable_reason, "modifies log");
}

TEST(an_edit_during_the_attempt_keeps_the_old_contents_and_says_whether_only_they_were_read)
{
    static const PathHistory paths[MAX_PATH_COUNT] = {{"f", "a", "b", {READ}}, {"g", "c", "d", {READ}}};
    AnalysisInput input = create_input(paths, true);
    AccessRecord *first = g_hash_table_lookup(input.records, "f"),
                 *second = g_hash_table_lookup(input.records, "g");
    second->reads_verified = true;
    const JobResult *outcome = analyze_case(&input);
    CHECK_STR(outcome->modified_input, "f");
    CHECK(!outcome->read_only_old_contents);
    GString *text = g_string_new(NULL);
    describe_entries(text, outcome->project_deps, paths);
    describe_entries(text, outcome->modified_inputs, NULL);
    CHECK_STR(register_cleanup(g_string_free(text, FALSE), g_free), "f:f=a f:g=c .:f .:g");
    first->reads_verified = true;
    CHECK(analyze_case(&input)->read_only_old_contents);
    first->read_after_change = true;
    CHECK(!analyze_case(&input)->read_only_old_contents);
}

TEST(a_write_through_a_hard_link_is_the_tasks_own)
{
    AnalysisInput input = create_input(
        (PathHistory[MAX_PATH_COUNT]){{"f", "a", "ab", {READ}}, {"g", "a", "ab", {APPEND}}}, true);
    AccessRecord *link = g_hash_table_lookup(input.records, "g");
    CHECK_STR(analyze_case(&input)->modified_input, "f");
    link->initial.inode = g_str_hash("f");
    CHECK(!analyze_case(&input)->modified_input);
}
