#include "engine/cache/schema.h"

/* Migration N upgrades the format from version N to N + 1. A released migration never changes; add another.
 * Times are seconds since 1970, digests are 32 bytes, and "entries" are as in entries.h. */
static const char *const migrations[] = {
    "CREATE TABLE runs ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, workflow TEXT NOT NULL, file TEXT NOT NULL,"
    "  definition BLOB,"      /* the digest of the workflow's text, which is in the store */
    "  request TEXT,"         /* JSON: the overrides, recipes and targets */
    "  params BLOB,"          /* the digest of the JSON of each param's values, which is in `copies` */
    "  status TEXT NOT NULL," /* running, done, failed, interrupted, killed or accepted */
    "  started REAL, ended REAL, host TEXT, pid INTEGER, version TEXT, folder TEXT,"
    "  git_commit TEXT, git_branch TEXT, git_remote TEXT, git_dirty INTEGER,"
    "  git_prefix TEXT,"  /* the project's path in the work tree: empty, or ending in a slash */
    "  git_deleted BLOB," /* the digest, in `copies`, of entries for the committed files that were missing */
    "  pruned INTEGER NOT NULL DEFAULT 0," /* gc has removed some of its results */
    "  ran INTEGER, cached INTEGER, failed INTEGER, skipped INTEGER);"

    "CREATE TABLE attempts ("
    "  id INTEGER PRIMARY KEY, run INTEGER NOT NULL, task TEXT NOT NULL,"
    "  path TEXT NOT NULL," /* TASK/k=v,k=v */
    "  params TEXT NOT NULL, number INTEGER NOT NULL, reason TEXT, command TEXT,"
    "  state TEXT NOT NULL," /* running, ran, failed, cancelled, lost, disturbed or killed */
    "  exit_code INTEGER, message TEXT, executor TEXT, host TEXT, slot INTEGER, started REAL, seconds REAL,"
    "  cpu_seconds REAL, peak_memory INTEGER, wrote_errors INTEGER, coarse INTEGER,"
    "  project INTEGER, surroundings INTEGER);" /* dependency sets of a failed one, if any */
    "CREATE INDEX attempts_by_run ON attempts (run);"
    "CREATE INDEX failures_by_path ON attempts (path) WHERE state = 'failed';"

    "CREATE TABLE observations (id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL UNIQUE,"
    "  entries BLOB NOT NULL);"

    "CREATE TABLE results ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB NOT NULL,"
    "  outputs BLOB NOT NULL,"                 /* entries, in the order of the action's outputs */
    "  project INTEGER, surroundings INTEGER," /* dependency sets; NULL for none */
    "  seconds REAL, reusable INTEGER NOT NULL,"
    "  note TEXT," /* why it is not reusable */
    "  attempt INTEGER NOT NULL,"
    "  origins TEXT NOT NULL," /* JSON, for each file of the action: its producing result, or its path */
    "  action TEXT NOT NULL);"
    "CREATE INDEX results_by_key ON results (key);"

    /* The latest result of each instance, with the columns that a run needs repeated so that one scan reads
     * them. It has been current since run `since`; that is NULL once it is known to be outdated. */
    "CREATE TABLE latest ("
    "  workflow TEXT NOT NULL, path TEXT NOT NULL, result INTEGER NOT NULL, key BLOB NOT NULL,"
    "  outputs BLOB NOT NULL, project INTEGER, surroundings INTEGER, seconds REAL, reusable INTEGER NOT NULL,"
    "  since INTEGER, published INTEGER NOT NULL, PRIMARY KEY (workflow, path)) WITHOUT ROWID;"
    /* With `latest`, this gives the results of any run without a row for each run and instance. */
    "CREATE TABLE former (workflow TEXT NOT NULL, path TEXT NOT NULL, result INTEGER NOT NULL,"
    "  since INTEGER NOT NULL, until INTEGER NOT NULL);" /* the first run in which it was not current */

    /* A result that the user accepted. Its attempt is the one that produced its files. */
    "CREATE TABLE acceptances (result INTEGER PRIMARY KEY, run INTEGER NOT NULL, reason TEXT, note TEXT,"
    "  user TEXT);"
    /* Each names either a run or a result. */
    "CREATE TABLE pins (name TEXT PRIMARY KEY, run INTEGER, result INTEGER);"
    /* The source archive. A row is much cheaper than a blob in the store. */
    "CREATE TABLE copies (digest BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);"

    "CREATE TABLE digests (id INTEGER PRIMARY KEY, page BLOB NOT NULL);" /* see digest_cache.h */
    ,

    /* Format 2. */
    /* `latest` repeats `reusable`, and a crash must not leave the two inconsistent. */
    "CREATE INDEX latest_by_result ON latest (result);"
    "CREATE TRIGGER invalidate_latest AFTER UPDATE OF reusable ON results BEGIN"
    "  UPDATE latest SET reusable = new.reusable WHERE result = new.id; END;"
    "UPDATE latest SET reusable = 0 WHERE result IN (SELECT id FROM results WHERE NOT reusable);"
    /* See side_output_index.h. */
    "CREATE TABLE side_writers (id INTEGER PRIMARY KEY AUTOINCREMENT, attempt INTEGER UNIQUE,"
    "  run INTEGER NOT NULL, workflow TEXT NOT NULL, task TEXT NOT NULL, instance TEXT NOT NULL,"
    "  untraced INTEGER NOT NULL, listing BLOB NOT NULL);"
    "CREATE TABLE side_writes (id INTEGER PRIMARY KEY AUTOINCREMENT, writer INTEGER, path TEXT NOT NULL,"
    "  symlink_target TEXT, tag INTEGER NOT NULL, in_place INTEGER NOT NULL, ambiguous INTEGER NOT NULL,"
    "  kind INTEGER NOT NULL, mode INTEGER NOT NULL, digest BLOB NOT NULL, stored INTEGER NOT NULL);"
    "CREATE INDEX side_writes_by_writer ON side_writes (writer);"
    "CREATE TABLE side_readers (path TEXT NOT NULL, workflow TEXT NOT NULL, task TEXT NOT NULL,"
    "  consumer INTEGER NOT NULL, PRIMARY KEY (path, workflow, task)) WITHOUT ROWID;"
    "CREATE TABLE result_writers (result INTEGER PRIMARY KEY, writer INTEGER NOT NULL);"
    "CREATE INDEX result_writers_by_writer ON result_writers (writer);"
    "CREATE TABLE listings (digest BLOB NOT NULL UNIQUE, entries BLOB NOT NULL);"
    "CREATE TRIGGER detach_side_writer AFTER DELETE ON attempts BEGIN"
    "  UPDATE side_writers SET attempt = NULL WHERE attempt = old.id; END;"
    "CREATE TRIGGER detach_result_writer AFTER DELETE ON results BEGIN"
    "  DELETE FROM result_writers WHERE result = old.id; END;"
    "CREATE TABLE last_format_1_result AS SELECT max(id) AS id FROM results;"

    "ALTER TABLE runs ADD COLUMN git_error TEXT;" /* why its repository could not be read */
    /* Files that contain the value of a secret. `masked` is the masked text, for a workflow file. */
    "CREATE TABLE secret_files (digest BLOB PRIMARY KEY, masked TEXT) WITHOUT ROWID;"
    /* Copies that may be more readable than their sources; see source_migration.h. */
    "CREATE TABLE unchecked_copies AS SELECT digest FROM copies;",

    /* Format 3. */
    /* The other files that a run's workflow was read from (source_files.h).
     */
    "CREATE TABLE run_sources (run INTEGER NOT NULL, path TEXT NOT NULL, digest BLOB NOT NULL,"
    "  PRIMARY KEY (run, path)) WITHOUT ROWID;"
    "CREATE TRIGGER delete_run_sources AFTER DELETE ON runs BEGIN"
    "  DELETE FROM run_sources WHERE run = old.id; END;"
    "ALTER TABLE runs ADD COLUMN user TEXT;"
    "ALTER TABLE attempts ADD COLUMN action_key BLOB;" /* names its work directory and checkpoint */
    /* See attempt_packages.h. */
    "CREATE TABLE package_lists (id INTEGER PRIMARY KEY, packages TEXT NOT NULL UNIQUE);"
    "ALTER TABLE attempts ADD COLUMN package_list INTEGER;"
    /* Results from a remote cache. Their attempts have the state 'pulled'. */
    "CREATE TABLE pulled_results (result INTEGER PRIMARY KEY,"
    "  origin TEXT NOT NULL,"       /* JSON: who produced it, where and when */
    "  restated INTEGER NOT NULL,"  /* some of its dependencies were replaced by this machine's values */
    "  deferred INTEGER NOT NULL);" /* its outputs have not been downloaded */
    "CREATE TRIGGER delete_pulled_result AFTER DELETE ON results BEGIN"
    "  DELETE FROM pulled_results WHERE result = old.id; END;"
    /* See failure_cache.h. */
    "CREATE TABLE trial_failures (attempt INTEGER PRIMARY KEY, key BLOB NOT NULL);"
    "CREATE INDEX trial_failures_by_key ON trial_failures (key);"
    "CREATE TRIGGER delete_trial_failure AFTER DELETE ON attempts BEGIN"
    "  DELETE FROM trial_failures WHERE attempt = old.id; END;",
};

bool schema_apply_migrations(Db *db, GError **err)
{
    const int64_t latest_version = G_N_ELEMENTS(migrations);
    int64_t version = db_query_int(db, "PRAGMA user_version", "");
    if (version == latest_version)
        return db_commit(db, err);
    if (!db_commit(db, err) || !db_execute_script(db, "BEGIN IMMEDIATE", err))
        return false;
    version = db_query_int(db, "PRAGMA user_version", ""); /* another process may have migrated it first */
    if (version > latest_version || version < 0)
        return fail(err,
                    "this project's index has format %" G_GINT64_FORMAT
                    ", and this xpflow supports formats up to %" G_GINT64_FORMAT "; upgrade xpflow",
                    version, latest_version);
    g_autoptr(GString) script = g_string_new(NULL);
    for (; version < latest_version; version++)
        g_string_append(script, migrations[version]);
    g_string_append_printf(script, "PRAGMA user_version = %" G_GINT64_FORMAT "; COMMIT", latest_version);
    return db_execute_script(db, script->str, err);
}
