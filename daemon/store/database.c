#include "database.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema.h"
#include "lib/base/util.h"

#define APPLICATION_ID 0x54535943 /* "TSYC" */
#define STORE_MODE 0640
#define BUSY_WAIT_MS 250
#define TEXT_OF(value) #value
#define EXPANDED_TEXT_OF(value) TEXT_OF(value)

static void fail(struct store *store, int error, const char *problem)
{
	if (store->error)
		return;
	store->error = error;
	SET_TEXT(store->problem, "%s", problem);
}

static void check(struct store *store, int result)
{
	char problem[sizeof(store->problem)];
	int cause;

	if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
		return;
	/* For these two, SQLite's own text does not say what is wrong. */
	cause = result == SQLITE_IOERR || result == SQLITE_CANTOPEN ?
			sqlite3_system_errno(store->db) :
			0;
	SET_TEXT(problem, "%s%s%s", sqlite3_errmsg(store->db), cause ? ": " : "",
		 cause ? strerrordesc_np(cause) : "");
	if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB)
		fail(store, -EBADMSG, problem);
	else
		fail(store, result == SQLITE_BUSY ? -EBUSY : -EIO, problem);
}

struct prepared {
	const char *sql;
	sqlite3_stmt *statement;
	struct prepared *next;
};

static sqlite3_stmt *prepare(struct store *store, const char *sql)
{
	struct prepared *prepared = store->prepared;

	while (prepared && prepared->sql != sql)
		prepared = prepared->next;
	if (!prepared) {
		prepared = malloc(sizeof(*prepared));
		if (!prepared) {
			fail(store, -EIO, "out of memory");
			return NULL;
		}
		*prepared = (struct prepared){ .sql = sql, .next = store->prepared };
		store->prepared = prepared;
	}
	if (!prepared->statement)
		check(store, sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT,
						&prepared->statement, NULL));
	return prepared->statement;
}

sqlite3_stmt *store_query(struct store *store, const char *sql, const char *types, ...)
{
	sqlite3_stmt *statement;
	va_list arguments;

	if (!store->db)
		fail(store, -EIO, "the store is not open");
	statement = store->error ? NULL : prepare(store, sql);
	if (!statement)
		return NULL;
	sqlite3_reset(statement);
	va_start(arguments, types);
	for (int i = 0; types[i]; i++) {
		if (types[i] == 'i')
			check(store,
			      sqlite3_bind_int64(statement, i + 1, va_arg(arguments, int64_t)));
		else if (types[i] == 'f')
			check(store,
			      sqlite3_bind_double(statement, i + 1, va_arg(arguments, double)));
		else
			check(store,
			      sqlite3_bind_text(statement, i + 1, va_arg(arguments, const char *),
						-1, SQLITE_STATIC));
	}
	va_end(arguments);
	return statement;
}

bool store_row(struct store *store, sqlite3_stmt *statement)
{
	int result = store->error ? SQLITE_DONE : sqlite3_step(statement);

	if (result == SQLITE_ROW)
		return true;
	check(store, result);
	sqlite3_reset(statement);
	return false;
}

int64_t store_value(struct store *store, sqlite3_stmt *statement, int64_t fallback)
{
	int64_t value = fallback;

	for (bool first = true; store_row(store, statement); first = false)
		if (first && sqlite3_column_type(statement, 0) != SQLITE_NULL)
			value = sqlite3_column_int64(statement, 0);
	return value;
}

void store_text(char *text, size_t size, sqlite3_stmt *statement, int column)
{
	const unsigned char *value = sqlite3_column_text(statement, column);

	(void)snprintf(text, size, "%s", value ? (const char *)value : "");
}

int store_finish(struct store *store)
{
	int error;

	/* A query that was left part way would hold its snapshot, and with it the log. */
	for (struct prepared *prepared = store->prepared; prepared; prepared = prepared->next)
		sqlite3_reset(prepared->statement);
	if (store->db && !sqlite3_get_autocommit(store->db))
		STORE_RUN(store, "COMMIT", "");
	if (store->db && !sqlite3_get_autocommit(store->db))
		sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
	error = store->error;
	store->error = 0;
	return error;
}

static void execute(struct store *store, const char *sql)
{
	if (!store->error)
		check(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL));
}

static void prepare_for_writing(struct store *store, bool is_empty)
{
	/* A commit writes a page for each device, so small pages mean fewer bytes a day. */
	if (is_empty)
		execute(store, "PRAGMA page_size = 2048; PRAGMA auto_vacuum = INCREMENTAL");
	/* NORMAL can lose the last commits to a power cut, but cannot corrupt. */
	execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
		       "PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -512");
	if (!is_empty)
		return;
	execute(store, "BEGIN IMMEDIATE");
	for (const char *const *statement = store_schema; *statement; statement++)
		execute(store, *statement);
	execute(store,
		"PRAGMA application_id = " EXPANDED_TEXT_OF(
			APPLICATION_ID) ";"
					"PRAGMA user_version = " EXPANDED_TEXT_OF(STORE_VERSION));
}

static void check_contents(struct store *store, bool writable)
{
	int64_t application = STORE_INTEGER(store, 0, "PRAGMA application_id", "");
	int64_t version = STORE_INTEGER(store, 0, "PRAGMA user_version", "");
	bool is_empty =
		!STORE_INTEGER(store, 0, "SELECT count(*) FROM sqlite_master", "") && !version;

	if (application == APPLICATION_ID && version > STORE_VERSION)
		fail(store, -EPROTONOSUPPORT, "it is from a newer version of timesync");
	else if (is_empty ? !writable : application != APPLICATION_ID || version != STORE_VERSION)
		fail(store, -ENOEXEC, "it is not a timesync store");
	else if (writable && sqlite3_db_readonly(store->db, "main"))
		fail(store, -EIO, "it is read-only");
	else if (writable)
		prepare_for_writing(store, is_empty);
}

static int connect_to(struct store *store, const char *name, int flags, const char *first_sql)
{
	int r;

	check(store, sqlite3_open_v2(name, &store->db, flags | SQLITE_OPEN_NOMUTEX, NULL));
	if (!store->error) {
		sqlite3_busy_timeout(store->db, BUSY_WAIT_MS);
		/* Closing must not write to a file that turns out to be newer or damaged. It then
		 * also leaves the log's files, which a reader may be unable to make. */
		sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
		sqlite3_db_config(store->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
		execute(store, first_sql);
		check_contents(store, flags & SQLITE_OPEN_READWRITE);
	}
	r = store_finish(store);
	store->is_writable = flags & SQLITE_OPEN_READWRITE;
	if (r < 0)
		store_close(store);
	return r;
}

static bool has_file_beside(const char *path, const char *suffix)
{
	char name[PATH_MAX];

	SET_TEXT(name, "%s%s", path, suffix);
	return access(name, F_OK) == 0;
}

/* In a read-only folder SQLite cannot make the files through which readers and writers agree.
 * Without them there is no writer, so it is told to do without locks. */
static int connect_to_copy(struct store *store, const char *path)
{
	char uri[3 * PATH_MAX + 32] = "file:";
	char *end = uri + strlen(uri);

	for (size_t i = 0; path[i] && i < PATH_MAX; i++)
		end += sprintf(end, "%%%02x", (unsigned char)path[i]);
	(void)sprintf(end, has_file_beside(path, "-wal") ? "?vfs=unix-none" : "?immutable=1");
	return connect_to(store, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
			  "PRAGMA locking_mode = EXCLUSIVE");
}

int store_open(struct store *store, const char *path, bool writable)
{
	int fd = writable ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, STORE_MODE) : -1;
	int r;

	*store = (struct store){ 0 };
	/* SQLite would make it readable by all. Its log takes the same mode as this file. */
	if (fd >= 0) {
		fchmod(fd, STORE_MODE);
		close(fd);
	} else if (writable && errno != EEXIST) {
		fail(store, -EIO, strerrordesc_np(errno));
		return store_finish(store);
	}

	r = connect_to(store, path, writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, "");
	if (r == -EIO && !writable && !has_file_beside(path, "-shm") &&
	    !has_file_beside(path, "-journal"))
		r = connect_to_copy(store, path);
	return r;
}

void store_leave_wal_mode(struct store *store)
{
	execute(store, "PRAGMA journal_mode = DELETE");
	store_finish(store);
}

void store_close(struct store *store)
{
	while (store->prepared) {
		struct prepared *prepared = store->prepared;

		store->prepared = prepared->next;
		sqlite3_finalize(prepared->statement);
		free(prepared);
	}
	sqlite3_close(store->db);
	store->db = NULL;
	store->is_writable = false;
}
