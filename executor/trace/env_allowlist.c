#include "executor/trace/env_allowlist.h"

const InheritedVariable inherited_variables[] = {
    {"PATH", NULL},
    {"HOME", NULL},
    {"USER", NULL},
    {"LOGNAME", NULL},
    {"TMPDIR", NULL},
    {"VIRTUAL_ENV", NULL},
    {"CONDA_PREFIX", NULL},
    {"PYENV_ROOT", NULL},
    {"CUDA_VISIBLE_DEVICES", NULL},
    {"ROCR_VISIBLE_DEVICES", NULL},
    {"SSH_AUTH_SOCK", NULL},
    {"SSL_CERT_FILE", NULL},
    {"http_proxy", NULL},
    {"https_proxy", NULL},
    {"no_proxy", NULL},
    {"HTTP_PROXY", NULL},
    {"HTTPS_PROXY", NULL},
    {"NO_PROXY", NULL},
    {"LD_LIBRARY_PATH", ""},
    {"PYTHONPATH", "python"},
    {"PYTHONHOME", "python"},
    {"PYENV_VERSION", "python"},
    {"JAVA_HOME", "java"},
    {"CLASSPATH", "java"},
    {"R_LIBS", "/R/"},
    {"R_LIBS_USER", "/R/"},
    {"JULIA_PROJECT", "julia"},
    {"PERL5LIB", "perl"},
    {"NODE_PATH", "node"},
    {NULL, NULL},
};

bool is_variable_inherited(const InheritedVariable *variable, const Environment *environment)
{
    static const char *const prefix_variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX", NULL};
    /* Paths on the host mean nothing in an image. Elsewhere LD_LIBRARY_PATH can be the way to a GPU driver.
     */
    static const char *const host_variables[] = {"PATH",          "LD_LIBRARY_PATH", "PYENV_ROOT",
                                                 "SSL_CERT_FILE", "SSH_AUTH_SOCK",   NULL};
    if (!environment)
        return true;
    if (g_strv_contains(host_variables, variable->name))
        return !g_str_equal(environment->kind, "container");
    return !variable->affected_path_substring && !g_strv_contains(prefix_variables, variable->name);
}
