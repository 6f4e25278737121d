/* glib_annotations.c: GLib synchronises with futexes and atomics in uninstrumented code, which
 * ThreadSanitizer cannot see. These wrappers, linked into xpflow, declare the same ordering to it. */
#include <dlfcn.h>
#include <glib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizer's interface, whose header only some compilers ship
 */
void __tsan_acquire(void *address);
void __tsan_release(void *address);
const char *__tsan_default_suppressions(void);

/* GLib's own locks are invisible, so its calls to malloc() and memcpy() would look like races. jansson tests
 * an atomic reference count for the constant -1 with a plain read. */
const char *__tsan_default_suppressions(void)
{
    return "called_from_lib:libglib-2.0.so\nrace_top:json_decref\nrace_top:json_incref\n";
}
/* NOLINTEND(bugprone-reserved-identifier) */

#define DECLARE_ORIGINAL(name) \
    static __typeof__(name) *original_##name; \
    __attribute__((constructor(101))) static void find_##name(void) \
    { \
        original_##name = dlsym(RTLD_NEXT, #name); \
    }

/* Constructors of shared libraries run before ours. */
#define ORIGINAL(name) (original_##name ? original_##name : (__typeof__(name) *)dlsym(RTLD_NEXT, #name))

#define WRAP_ACQUIRE(name, Type) \
    DECLARE_ORIGINAL(name) \
    void name(Type *object) \
    { \
        ORIGINAL(name)(object); \
        __tsan_acquire(object); \
    }

#define WRAP_RELEASE(name, Type) \
    DECLARE_ORIGINAL(name) \
    void name(Type *object) \
    { \
        __tsan_release(object); \
        ORIGINAL(name)(object); \
    }

#define WRAP_POP(name, parameters, arguments) \
    DECLARE_ORIGINAL(name) \
    gpointer name parameters \
    { \
        gpointer item = ORIGINAL(name) arguments; \
        if (item) \
            __tsan_acquire(item); \
        return item; \
    }

WRAP_ACQUIRE(g_mutex_lock, GMutex)
WRAP_RELEASE(g_mutex_unlock, GMutex)
WRAP_ACQUIRE(g_rec_mutex_lock, GRecMutex)
WRAP_RELEASE(g_rec_mutex_unlock, GRecMutex)
WRAP_POP(g_async_queue_pop, (GAsyncQueue * queue), (queue))
WRAP_POP(g_async_queue_try_pop, (GAsyncQueue * queue), (queue))
WRAP_POP(g_async_queue_timeout_pop, (GAsyncQueue * queue, guint64 timeout), (queue, timeout))

DECLARE_ORIGINAL(g_async_queue_push)
void g_async_queue_push(GAsyncQueue *queue, gpointer data)
{
    __tsan_release(data);
    ORIGINAL(g_async_queue_push)(queue, data);
}

static _Thread_local GDestroyNotify pending_clear;

static void clear_after_last_release(gpointer box)
{
    __tsan_acquire(box);
    pending_clear(box);
}

DECLARE_ORIGINAL(g_atomic_rc_box_release_full)
void g_atomic_rc_box_release_full(gpointer mem_block, GDestroyNotify clear_func)
{
    __tsan_release(mem_block);
    pending_clear = clear_func;
    ORIGINAL(g_atomic_rc_box_release_full)(mem_block, clear_func ? clear_after_last_release : NULL);
}

DECLARE_ORIGINAL(g_cond_wait)
void g_cond_wait(GCond *cond, GMutex *mutex)
{
    __tsan_release(mutex);
    ORIGINAL(g_cond_wait)(cond, mutex);
    __tsan_acquire(mutex);
}

DECLARE_ORIGINAL(g_cond_wait_until)
gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
    __tsan_release(mutex);
    gboolean was_signalled = ORIGINAL(g_cond_wait_until)(cond, mutex, end_time);
    __tsan_acquire(mutex);
    return was_signalled;
}
