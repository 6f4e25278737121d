#include "support/install_path.h"

#include <glib.h>

char *resolve_install_path(const char *relative)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *bin = g_path_get_dirname(program ? program : "/usr/bin/xpflow");
    g_autofree char *prefix = g_path_get_dirname(bin);
    return g_build_filename(prefix, relative, NULL);
}

const char *get_ca_bundle_path(void)
{
    if (g_getenv("SSL_CERT_FILE"))
        return g_getenv("SSL_CERT_FILE");
    g_autofree char *bundled_path = resolve_install_path("share/xpflow/cacert.pem");
    return g_file_test(bundled_path, G_FILE_TEST_EXISTS) ? g_intern_string(bundled_path) : NULL;
}
