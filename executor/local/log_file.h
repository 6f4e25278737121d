/* log_file.h: one output stream of an attempt. The file is created on the first byte, with secrets masked. */
#pragma once

#include "executor/job.h"

typedef struct LogMasker LogMasker;

typedef struct {
    const char *prefix, *suffix; /* concatenated, they are the path */
    KeyValueList secrets;
    int fd;            /* -1 until the first write */
    LogMasker *masker; /* NULL until the first write, or if there are no secrets */
    int error;         /* errno of a failed write, which does not fail the attempt */
} LogFile;

/* The standard output or standard error of `job`, which must outlive it. */
LogFile log_file_open(const Job *job, bool is_stderr);
/* A secret may be split between calls, so a suffix that could start one is buffered until the next call. */
void log_file_write(LogFile *log, const void *data, size_t size);
/* Writes one chunk from the non-blocking `pipe`. False if the pipe was empty. */
bool log_file_read_pipe(LogFile *log, int pipe);
/* Returns whether anything was written. A later write reopens the file. */
bool log_file_close(LogFile *log);
