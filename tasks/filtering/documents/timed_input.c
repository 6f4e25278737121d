#include "tasks/filtering/documents/timed_input.h"

#include <string.h>
#include <time.h>

enum { PARSE_TIMEOUT_SECONDS = 3 };

static double get_thread_cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

TimedInput timed_input_new(const char *text)
{
    return (TimedInput){text, strlen(text), get_thread_cpu_seconds() + PARSE_TIMEOUT_SECONDS};
}

int timed_input_read(void *context, char *buffer, int capacity)
{
    TimedInput *input = context;
    size_t size = timed_input_check_deadline(input, NULL) ? MIN(input->remaining_bytes, (size_t)capacity) : 0;
    memcpy(buffer, input->next, size);
    input->next += size;
    input->remaining_bytes -= size;
    return (int)size;
}

bool timed_input_check_deadline(const TimedInput *input, GError **err)
{
    return get_thread_cpu_seconds() <= input->deadline ||
           fail(err, "parsing the markup exceeded the CPU time limit of %d s", PARSE_TIMEOUT_SECONDS);
}
