/* yaml_tree.h: YAML as a tree of text with positions. Aliases and merge keys are resolved; nothing is typed.
 */
#pragma once

#include "engine/workflow/position.h"
#include "support/arena.h"

enum { YAML_MAX_BYTES = 64 << 20, YAML_MAX_DEPTH = 64, YAML_MAX_NODES = 10000000 };

typedef enum { NODE_SCALAR, NODE_LIST, NODE_MAP } NodeKind;

typedef struct Node Node;
struct Node {
    NodeKind kind;
    bool is_unquoted; /* text without quotes */
    Position position;
    const char *text;
    const char *tag;    /* or NULL */
    const char *source; /* the document from here on, or NULL if it is not UTF-8 */
    const Node **keys, **items;
    size_t count;
    size_t expanded_size; /* nodes below it, with each alias counted in full */
};

/* The tree lives in `arena`, and refers to `file` and `text`. */
const Node *yaml_tree_parse(Arena *arena, const char *file, const char *text, size_t size, GError **err);

/* The same, but accepts tags such as !include. */
const Node *yaml_tree_parse_with_tags(Arena *arena, const char *file, const char *text, size_t size,
                                      GError **err);
bool node_check_no_tags(const Node *node, GError **err);

/* A copy of `map` in which `key` has `value`. */
const Node *node_replace_entry(Arena *arena, const Node *map, const Node *key, const Node *value);
const Node *node_replace_value(Arena *arena, const Node *map, const char *key, const Node *value);

/* NULL if `map` is not a map, or lacks the key. */
const Node *node_get_value(const Node *map, const char *key);
/* True for NULL, and for a key with nothing after it, ~ or null. */
bool node_is_empty(const Node *node);
/* The position of the first `needle` in the node's text, else the node's own. */
Position node_locate_text(const Node *node, const char *needle, size_t length);

/* In these, `description` names the node in the error. */
bool node_read_text(const Node *node, const char *description, const char **text, GError **err);
bool node_read_boolean(const Node *node, const char *description, bool *flag,
                       GError **err); /* NULL leaves it alone */
/* Accepts an empty node too. `keys` lists those allowed, beside any that start with "x-"; NULL allows all. */
bool node_check_map(const Node *node, const char *description, const char *const *keys, GError **err);

/* A list's items; a single value stands for a list of one, and an empty node for none. */
size_t node_get_item_count(const Node *node);
const Node *node_get_item(const Node *node, size_t index);
/* The number of keys; 0 for an empty node. */
size_t node_get_key_count(const Node *map);
