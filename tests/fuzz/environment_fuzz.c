/* Any bytes as an environment.yml, as TOML, and as the lock file of each kind of environment. */
#include "executor/environment/conda_specification.h"
#include "executor/environment/kind.h"
#include "executor/environment/toml_scanner.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    g_auto(CondaSpecification) specification = {0};
    g_autoptr(GError) error = NULL;
    g_assert(conda_specification_parse(&specification, "environment.yml", text->str, &error) == !error);
    g_auto(TomlScanner) scanner = {.next = text->str};
    while (toml_scanner_next(&scanner)) {
        g_assert(scanner.next > scanner.start && scanner.next <= text->str + size);
        g_free(scanner.value ? toml_find_string(scanner.value, "path") : NULL);
    }
    for (const char *const *name = STRINGS("conda", "pixi", "uv"); *name; name++) {
        g_autoptr(GArray) packages = locked_packages_new();
        kind_find_by_name(*name)->list_packages(text->str, &(Environment){0}, packages);
    }
    return 0;
}
