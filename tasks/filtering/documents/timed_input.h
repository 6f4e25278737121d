/* timed_input.h: feeds text to libxml2 under a limit on processor time, because some malformed markup, such
 * as a tag with a million attributes, takes its parsers quadratic time. */
#pragma once

#include "support/error.h"

typedef struct {
    const char *next;
    size_t remaining_bytes;
    double deadline;

} TimedInput;

TimedInput timed_input_new(const char *text);
/* An xmlInputReadCallback, whose context is a TimedInput. */
int timed_input_read(void *context, char *buffer, int capacity);
/* Fails after the deadline. From then on, timed_input_read() reports end of input. */
bool timed_input_check_deadline(const TimedInput *input, GError **err);
