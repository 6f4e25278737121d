/* install_path.h: the other files of this installation, found from the running program. */
#pragma once

/* `relative` is from the prefix, as in "bin/xpflow-task" or "share/xpflow/workflows". */
char *resolve_install_path(const char *relative);

/* The root certificates for HTTPS: $SSL_CERT_FILE, or those of a self-contained installation. NULL for
 * libcurl's own. */
const char *get_ca_bundle_path(void);
