/* blocking_pool.h: threads for work that mostly waits on the network. They start as the work requires.
 * Thread-safe. */
#pragma once

#include "support/error.h"

typedef struct BlockingPool BlockingPool;

/* `handle_item` is called on a thread of the pool, and takes ownership of the item. */
BlockingPool *blocking_pool_new(unsigned max_thread_count, void (*handle_item)(void *item, void *user),
                                void *user);
/* Waits until every item has been handled. Accepts NULL. */
void blocking_pool_free(BlockingPool *pool);
void blocking_pool_add_item(BlockingPool *pool, void *item);
bool blocking_pool_is_idle(BlockingPool *pool);
