/* The SQLite connection: opening it safely, and running statements with little ceremony. */
#pragma once

#include <sqlite3.h>

#include "timesync.h"

#define STORE_BUSY_WAIT_MS 250

/*
 * Errors are sticky: after the first, each call does nothing and each query has no rows. A run of
 * statements therefore needs one check, which store_finish() makes.
 */
struct store {
	sqlite3 *db;
	bool is_writable;
	int error; /* -EBADMSG means damaged; -EBUSY, for locked, and -EIO may pass */
	char problem[TIMESYNC_TEXT_SIZE];
	struct prepared *prepared; /* every statement that has been used */
};

/*
 * With @writable it creates the file, or upgrades an older one, in one transaction. Without, an
 * older one reads as if it had been upgraded. On failure the store is closed, and has the
 * cause in its problem: -ENOEXEC for another program's database, -EBADMSG for a damaged one or none
 * at all, -EPROTONOSUPPORT for a newer one, which is left as it is.
 */
int store_open(struct store *store, const char *path, bool writable);
/* Opens it for one brief read, whatever locks others hold. It fails while the file is half
 * rewritten. Closing it drops this process's own locks, so no other connection may be open. */
int store_open_past_locks(struct store *store, const char *path);
/* Makes the store one plain file, which a reader who cannot write its folder can always open. It
 * stays as it is if another program has it open. */
void store_leave_wal_mode(struct store *store);
void store_close(struct store *store);

/*
 * Binds one argument for each letter of @types: 'i' int64_t, 'f' double, 't' text that outlives the
 * query, which becomes a BLOB unless it is UTF-8. @sql must be static, as its address is the key
 * for reusing the statement.
 */
sqlite3_stmt *store_query(struct store *store, const char *sql, const char *types, ...);
/* Moves to the next row, or resets the statement and returns false. */
bool store_row(struct store *store, sqlite3_stmt *statement);
/* Runs a statement to its end. Gives the first column of its first row, or @fallback if NULL. */
int64_t store_value(struct store *store, sqlite3_stmt *statement, int64_t fallback);

#define STORE_RUN(store, ...) ((void)store_value(store, store_query(store, __VA_ARGS__), 0))
#define STORE_INTEGER(store, fallback, ...) \
	store_value(store, store_query(store, __VA_ARGS__), fallback)

/* How many rows the last statement wrote. */
int64_t store_changes(const struct store *store);

/* Copies a column into a char array. */
#define STORE_TEXT(array, statement, column) store_text(array, sizeof(array), statement, column)
void store_text(char *text, size_t size, sqlite3_stmt *statement, int column);

/* Ends a run of statements: commits any transaction or rolls it back, and returns the first error.
 */
int store_finish(struct store *store);
