#include "executor/local/package_recorder.h"

void record_attempt_packages(PackageIndex **cached_index, const AccessLog *log, JobResult *job_result)
{
    const char *root = log->file_context.root; /* a worker has one for each project */
    if (*cached_index && !g_str_equal(package_index_get_root(*cached_index), root))
        g_clear_pointer(cached_index, package_index_free);
    PackageIndex *index = *cached_index = *cached_index ? *cached_index : package_index_new(root, NULL);
    g_autoptr(GPtrArray) packages = g_ptr_array_new();
    package_index_refresh(index);
    package_index_add_dependencies(index, entry_reader_open(job_result->project_deps), packages);
    package_index_add_dependencies(index, entry_reader_open(job_result->system_deps), packages);
    const EnvironmentScope *scope = log->environment_scope;
    g_autoptr(PackageIndex) image_index =
        scope && scope->image_root ? package_index_new(root, scope->image_root) : NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, log->environment_records);
    for (const AccessRecord *record = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&record);) {
        const InstalledPackage *package =
            record->initial.type == FILE_REGULAR
                ? package_index_find(image_index ? image_index : index, record->path)
                : NULL;
        if (package)
            g_ptr_array_add(packages, (InstalledPackage *)package);
    }
    job_result->packages = package_list_format(packages);
}
