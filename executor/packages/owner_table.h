/* owner_table.h: maps the files of one package database to their packages. A large table is cached in the
 * user's cache directory, since reading dpkg's lists takes longer than a small run. */
#pragma once

#include "executor/packages/package_list.h"

#include <stdint.h>

typedef struct OwnerTable OwnerTable;
typedef struct OwnerTableBuilder OwnerTableBuilder;

/* Adds the packages that are installed in `root`. */
typedef void OwnerTableLoader(OwnerTableBuilder *builder, const char *root);

/* `cache_key` identifies the database, and `stamp` its state. */
OwnerTable *owner_table_open(const char *kind, OwnerTableLoader *load, const char *root,
                             const char *cache_key, uint64_t stamp);
void owner_table_free(OwnerTable *table); /* accepts NULL */
/* NULL if no package has `path`. The package lives as long as the table. */
const InstalledPackage *owner_table_find_package(OwnerTable *table, const char *path, size_t length);

/* The files that are added next belong to this package. */
void owner_table_add_package(OwnerTableBuilder *builder, const char *name, const char *version);
void owner_table_add_file(OwnerTableBuilder *builder, const char *path, size_t length);
