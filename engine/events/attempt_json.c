#include "engine/events/attempt_json.h"

json_t *attempt_to_json(const AttemptRow *attempt)
{
    json_t *params = json_loads(attempt->params, 0, NULL);
    json_t *exit_code = attempt->exit_code < 0 ? json_null() : json_integer(attempt->exit_code);
    json_t *object =
        json_pack("{sI sI sI sf sf sf sI so? so}", "id", (json_int_t)attempt->id, "run",
                  (json_int_t)attempt->run, "attempt", (json_int_t)attempt->number, "started",
                  attempt->start_time, "seconds", attempt->seconds, "cpu_seconds", attempt->cpu_seconds,
                  "peak_memory", (json_int_t)attempt->peak_memory, "params", params, "exit_code", exit_code);
    json_object_set_new(object, "task", json_from_string(attempt->task));
    json_object_set_new(object, "path", json_from_string(attempt->path));
    json_object_set_new(object, "state", json_from_string(attempt->state));
    json_object_set_new(object, "message", json_from_string(attempt->message));
    json_object_set_new(object, "reason", json_from_string(attempt->reason));
    json_object_set_new(object, "command", json_from_string(attempt->command));
    json_object_set_new(object, "executor", json_from_string(attempt->executor));
    json_object_set_new(object, "host", json_from_string(attempt->host));
    return object;
}
