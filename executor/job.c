#include "executor/job.h"

#include "support/vformat.h"

JobResult *job_result_new(void)
{
    JobResult *job_result = g_new0(JobResult, 1);
    job_result->exit_code = -1;
    return job_result;
}

void job_result_free(JobResult *job_result)
{
    if (!job_result)
        return;
    g_free(job_result->message);
    g_free(job_result->modified_input);
    g_free(job_result->uncacheable_reason);
    g_clear_pointer(&job_result->overwritten_paths, g_ptr_array_unref);
    g_free(job_result->output_directory);
    g_free(job_result->packages);
    g_free(job_result->executor);
    g_free(job_result->host);
    g_bytes_unref(job_result->outputs);
    g_bytes_unref(job_result->project_deps);
    g_bytes_unref(job_result->system_deps);
    g_bytes_unref(job_result->side_outputs);
    g_bytes_unref(job_result->listed_paths);
    g_bytes_unref(job_result->modified_inputs);
    g_free(job_result);
}

bool job_result_set_failure(JobResult *job_result, JobResultStatus status, const char *format, ...)
{
    if (job_result->status != JOB_DONE)
        return false;
    FORMAT_VARARGS(formatted, format);
    job_result->message = g_steal_pointer(&formatted);
    job_result->status = status;
    return false;
}

bool job_result_set_error(JobResult *job_result, const GError *error)
{
    job_result->is_machine_failure |= job_result->status == JOB_DONE && error->code == ERROR_SYSTEM;
    return job_result_set_failure(job_result, JOB_FAILED, "%s", error->message);
}
