#include "executor/trace/logger_paths.h"

#include "executor/ignore.h"

#include <stddef.h>
#include <string.h>

/* The state of these loggers is also shared between tasks and workflows, and with the loggers' own viewers.
 */
static const char *const logger_patterns[] = {"mlruns",         "mlartifacts", "mlflow.db*",
                                              "lightning_logs", "wandb",       NULL};
static const char *const metadata_patterns[] = {"mlflow.db*", "**/mlruns/**/meta.yaml", NULL};

bool is_logger_path(const char *path)
{
    return is_path_ignored(logger_patterns, "/", path);
}

bool is_logger_metadata(const char *path)
{
    return is_path_ignored(metadata_patterns, "/", path);
}

bool differ_only_in_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b;
    }
}
