/* scope_settings.h: the parts of a file's YAML that depend on where the file is and on what includes it. */
#pragma once

#include "engine/workflow/workflow.h"

/* `node`, which may be NULL, with {workflow.dir} replaced at any depth. */
const Node *scope_expand_directory(Arena *arena, const Scope *scope, const Node *node);
/* The same for the `with` of an include in the file of `scope`. */
const Node *scope_expand_include(Arena *arena, const Scope *scope, const Node *include);
/* `root` with the top-level settings that the including files give to every task. */
const Node *scope_inherit_settings(Arena *arena, const Scope *scope, const Node *root);
