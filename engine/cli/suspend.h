/* suspend.h: Ctrl-Z. Tasks run in other sessions, so the terminal's SIGTSTP does not reach them. */
#pragma once

/* From now on SIGTSTP stops this machine's tasks together with this process, and SIGCONT resumes them. */
void suspend_install_handler(void);
