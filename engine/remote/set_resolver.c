#include "engine/remote/set_resolver.h"

#include "engine/remote/download.h"
#include "engine/remote/relocation.h"
#include "engine/remote/remote_format.h"
#include "executor/trace/path_classifier.h"
#include "executor/trace/paths.h"
#include "executor/trace/portable_paths.h"

#include <fnmatch.h>

struct SetResolver {
    RemoteCache *remote;
    const Project *project;
    DependencyValidator *validator;
    GMutex lock;
    GHashTable *sets[WAIVER_COUNT]; /* Digest to ResolvedSet */
};

static void free_resolved_set(gpointer data)
{
    ResolvedSet *set = data;
    g_bytes_unref(set->entries);
    g_free(set->waived_change);
    g_free(set);
}

SetResolver *set_resolver_new(RemoteCache *remote, const Project *project, DependencyValidator *validator)
{
    SetResolver *resolver = g_new(SetResolver, 1);
    *resolver = (SetResolver){.remote = remote, .project = project, .validator = validator};
    for (size_t i = 0; i < WAIVER_COUNT; i++)
        resolver->sets[i] =
            g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, free_resolved_set);
    return resolver;
}

void set_resolver_free(SetResolver *resolver)
{
    for (size_t i = 0; i < WAIVER_COUNT; i++)
        g_hash_table_unref(resolver->sets[i]);
    g_free(resolver);
}

/* What every program of an environment still takes from the host. Any other program or library of the host
 * can change a result, and no lock file pins it. */
static bool is_base_system_name(const char *path)
{
    static const char *const patterns[] = {
        "?(*/)@(bash|sh|dash|env)",
        "*/@(ld-*.so*|lib@(c|m|mvec|dl|rt|pthread|util|resolv|tinfo|nss_*)?(-[0-9.]*).so*)",
        "*/@(locale|gconv)?(/*)",
        "?(/usr)/@(bin|lib|lib64)",
        "?(/usr)/@(lib|lib64)?(/*-linux-gnu)/@(glibc-hwcaps|tls|haswell|x86_64)?(/*)",
        "/@(etc|usr/lib)/@(os-release|locale.alias|*_version|*-release)",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (fnmatch(patterns[i], path, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static bool is_program_on_path(GBytes *set, const char *path)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); path[0] == '/' && entry_reader_next(&reader, &entry);)
        if (g_ascii_tolower(entry.tag) == DEPENDENCY_PROGRAM &&
            g_str_equal(entry.path, strrchr(path, '/') + 1))
            return true;
    return false;
}

static bool is_waived(PathClassifier *classifier, GBytes *set, const Entry *dependency, Waiver waiver)
{
    if (!dependency_tag_has_path(dependency->tag))
        return waiver == WAIVE_SOFTWARE || (g_ascii_tolower(dependency->tag) == DEPENDENCY_PROGRAM &&
                                            is_base_system_name(dependency->path));
    PathClass path_class = probe_path_class(classifier, dependency->path);
    return waiver == WAIVE_SOFTWARE
               ? path_class_is_software(path_class) || is_program_on_path(set, dependency->path)
               : path_class == PATH_SYSTEM && is_base_system_name(dependency->path);
}

/* `relocations` has this machine's paths. */
static bool is_relocated_file(const Project *project, GBytes *relocations, const DependencyChange *change)
{
    Entry entry;
    FileDigest current = change->current;
    for (EntryReader reader = entry_reader_open(relocations); entry_reader_next(&reader, &entry);)
        if (change->recorded.tag == DEPENDENCY_PATH && g_str_equal(entry.path, change->recorded.path))
            return compute_relocated_digest(project, entry.path, &change->current, &current.digest) &&
                   file_digest_equal(&current, &entry.content);
    return false;
}

/* Python looks for its standard library in each directory above its prefix. Those above another user's prefix
 * may be private, and are not searched on this machine. */
static bool is_private_prefix_probe(const DependencyChange *change)
{
    return change->recorded.tag == DEPENDENCY_PATH && change->recorded.content.kind == CONTENT_MISSING &&
           change->current.kind == CONTENT_OTHER &&
           fnmatch("/*/lib/python[0-9]*.zip", change->recorded.path, 0) == 0;
}

static void restate_changes(const SetResolver *resolver, ResolvedSet *set, GBytes *relocations, Waiver waiver)
{
    g_autoptr(GArray) changes = dependency_validator_get_changes(resolver->validator, set->id);
    if (changes->len == 0)
        return;
    g_autoptr(PathClassifier) classifier = path_classifier_new(resolver->project->root);
    g_autoptr(GByteArray) restated = g_byte_array_new();
    guint next_change = 0;
    Entry entry;
    for (EntryReader reader = entry_reader_open(set->entries); entry_reader_next(&reader, &entry);) {
        const DependencyChange *change =
            next_change < changes->len ? &g_array_index(changes, DependencyChange, next_change) : NULL;
        bool is_changed =
            change && change->recorded.tag == entry.tag && g_str_equal(change->recorded.path, entry.path);
        next_change += is_changed;
        if (is_changed &&
            (is_private_prefix_probe(change) || is_relocated_file(resolver->project, relocations, change))) {
            entry.content = change->current;
        } else if (is_changed && waiver != WAIVE_NOTHING &&
                   is_waived(classifier, set->entries, &entry, waiver)) {
            if (!set->waived_change)
                set->waived_change = describe_dependency_change(&entry, &change->current);
            entry.content = change->current;
        }
        entries_append(restated, &entry);
    }
    g_bytes_unref(set->entries);
    set->entries = g_byte_array_free_to_bytes(g_steal_pointer(&restated));
    set->id = dependency_validator_add_transient_set(resolver->validator, set->entries);
}

static const ResolvedSet *find_set(SetResolver *resolver, const Digest *digest, Waiver waiver)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&resolver->lock);
    return g_hash_table_lookup(resolver->sets[waiver], digest);
}

const ResolvedSet *set_resolver_resolve(SetResolver *resolver, const SharedResult *shared, size_t index,
                                        Waiver waiver, GError **err)
{
    static const ResolvedSet empty_set = {0};
    const Digest *digest = &shared->set_digests[index];
    const ResolvedSet *known =
        digest_equal(digest, &(Digest){0}) ? &empty_set : find_set(resolver, digest, waiver);
    if (known)
        return known;
    g_auto(TransferLock) lock = transfer_lock_acquire(resolver->remote, digest);
    if ((known = find_set(resolver, digest, waiver)))
        return known;
    if (remote_cache_get_object_state(resolver->remote, digest) == OBJECT_STATE_DAMAGED) {
        error_set(err, ERROR_TRANSIENT, "cas/%s is missing or damaged", digest_format_hex(digest).text);
        return NULL;
    }
    g_autoptr(GBytes) portable = shared->sets[index] ? g_bytes_ref(shared->sets[index])
                                                     : download_bytes(resolver->remote, digest, err);
    if (!portable || !validate_dependency_entries(portable, err))
        return NULL;
    ResolvedSet *set = g_new0(ResolvedSet, 1);
    set->entries = expand_dependencies(resolver->project->root, portable);
    set->id = dependency_validator_add_transient_set(resolver->validator, set->entries);
    /* Under the lock, so that the lookups that share the set do not each hash its files. */
    g_autoptr(GBytes) relocations = expand_dependencies(resolver->project->root, shared->relocations);
    restate_changes(resolver, set, relocations, waiver);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&resolver->lock);
    g_hash_table_insert(resolver->sets[waiver], g_memdup2(digest, sizeof *digest), set);
    return set;
}
