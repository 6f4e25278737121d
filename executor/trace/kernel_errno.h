/* kernel_errno.h: the return values with which Linux restarts a system call (include/linux/errno.h). */
#pragma once

enum {
    KERNEL_ERESTARTSYS = 512,    /* EINTR if the handler lacks SA_RESTART */
    KERNEL_ERESTARTNOINTR = 513, /* always restarted */
    KERNEL_ERESTARTNOHAND = 514, /* EINTR if a handler runs */
};
