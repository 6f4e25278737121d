/* action_diff.h: describes the difference between two actions. */
#pragma once

/* `old_json` and `new_json` come from action_write_json(). Sets `*changed_path`, which must be NULL, to the
 * first input file that is new or changed, unless it is staged in the work directory. */
char *describe_action_diff(const char *old_action, const char *new_action, char **changed_path);
