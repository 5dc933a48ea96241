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
#include "lib/base/text.h"
#include "lib/base/util.h"

#define APPLICATION_ID 0x54535943 /* "TSYC" */
#define STORE_MODE 0640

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
		 cause ? strerror(cause) : "");
	/* SQLite 3.26 has no code of its own for one kind of damaged header. */
	if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB ||
	    !strcmp(problem, "unsupported file format"))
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

static bool is_utf8(const char *text, size_t length)
{
	for (size_t size; length; text += size, length -= size)
		if (!(size = text_character_length(text, length)))
			return false;
	return true;
}

/* Readers in most languages fail on a TEXT that they cannot decode. */
static int bind_text(sqlite3_stmt *statement, int index, const char *text)
{
	size_t length = strlen(text);

	return is_utf8(text, length) ?
		       sqlite3_bind_text(statement, index, text, (int)length, SQLITE_STATIC) :
		       sqlite3_bind_blob(statement, index, text, (int)length, SQLITE_STATIC);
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
			check(store, bind_text(statement, i + 1, va_arg(arguments, const char *)));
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

int64_t store_changes(const struct store *store)
{
	return store->error ? 0 : sqlite3_changes(store->db);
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

static void execute_all(struct store *store, const char *const *statements)
{
	for (; statements && *statements; statements++)
		execute(store, *statements);
}

static void is_utf8_in_sql(sqlite3_context *context, int count, sqlite3_value **values)
{
	const char *bytes = sqlite3_value_blob(values[0]);

	sqlite3_result_int(context, is_utf8(bytes, (size_t)sqlite3_value_bytes(values[0])));
}

static void take_steps(struct store *store, int64_t from_version, int64_t to_version)
{
	check(store, sqlite3_create_function(store->db, "is_utf8", 1, SQLITE_UTF8, NULL,
					     is_utf8_in_sql, NULL, NULL));
	/* Views that users have added then keep the names that they use. */
	execute(store, "PRAGMA legacy_alter_table = ON");
	for (int64_t step = from_version; step < to_version; step++)
		for (size_t i = 0; i < ARRAY_SIZE(schema_steps[step].changes); i++)
			execute_all(store, schema_steps[step].changes[i]);
}

static void prepare_for_writing(struct store *store, int64_t version)
{
	char marks[80];

	/* Each commit rewrites a few pages, so small ones mean fewer bytes a day. */
	if (!version)
		execute(store, "PRAGMA page_size = 2048; PRAGMA auto_vacuum = INCREMENTAL");
	/* NORMAL can lose the last commits to a power cut, but cannot corrupt. */
	execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
		       "PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -512");
	if (version == STORE_VERSION)
		return;
	execute(store, "BEGIN IMMEDIATE");
	take_steps(store, version, STORE_VERSION);
	execute_all(store, schema_views);
	SET_TEXT(marks, "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID,
		 STORE_VERSION);
	execute(store, marks);
}

/* Gives 0 for an empty file, which will do only for a writer. */
static int64_t check_version(struct store *store, bool writable)
{
	int64_t application = STORE_INTEGER(store, 0, "PRAGMA application_id", "");
	int64_t version = STORE_INTEGER(store, 0, "PRAGMA user_version", "");
	bool is_empty =
		!STORE_INTEGER(store, 0, "SELECT count(*) FROM sqlite_master", "") && !version;

	if (application == APPLICATION_ID && version > STORE_VERSION)
		fail(store, -EPROTONOSUPPORT, "it is from a newer version of timesync");
	else if (is_empty ? !writable : application != APPLICATION_ID || version < 1)
		fail(store, -ENOEXEC, "it is not a timesync store");
	else if (writable && sqlite3_db_readonly(store->db, "main"))
		fail(store, -EIO, "it is read-only");
	return version;
}

static void connect_to(struct store *store, const char *name, int flags, const char *first_sql)
{
	check(store, sqlite3_open_v2(name, &store->db, flags | SQLITE_OPEN_NOMUTEX, NULL));
	if (store->error)
		return;
	sqlite3_busy_timeout(store->db, STORE_BUSY_WAIT_MS);
	/* Closing must not write to a file that turns out to be newer or damaged. It then also
	 * leaves the log's files, which a reader may be unable to make. */
	sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	/* SQLite before 3.31 ignores this pragma. */
	execute(store, "PRAGMA trusted_schema = OFF");
	execute(store, first_sql);
}

static int finish_opening(struct store *store)
{
	int r = store_finish(store);

	if (r < 0)
		store_close(store);
	return r;
}

static int open_for_writing(struct store *store, const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, STORE_MODE);
	int64_t version;

	/* SQLite would make it readable by all. Its log takes the same mode as this file. */
	if (fd >= 0) {
		fchmod(fd, STORE_MODE);
		close(fd);
	} else if (errno != EEXIST) {
		fail(store, -EIO, strerror(errno));
		return store_finish(store);
	}
	connect_to(store, path, SQLITE_OPEN_READWRITE, "");
	version = check_version(store, true);
	if (!store->error)
		prepare_for_writing(store, version);
	store->is_writable = true;
	return finish_opening(store);
}

static int open_for_reading(struct store *store, const char *path, const char *options,
			    const char *first_sql)
{
	char uri[3 * PATH_MAX + 32] = "file:";
	char *end = uri + strlen(uri);
	int64_t version;

	for (size_t i = 0; path[i] && i < PATH_MAX; i++)
		end += sprintf(end, "%%%02x", (unsigned char)path[i]);
	(void)sprintf(end, "?mode=ro%s", options);
	connect_to(store, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, first_sql);
	version = check_version(store, false);
	if (store->error || version == STORE_VERSION)
		return finish_opening(store);

	store_close(store);
	connect_to(store, ":memory:", SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI, first_sql);
	execute(store, "PRAGMA temp_store = MEMORY");
	STORE_RUN(store, "ATTACH ? AS old", "t", uri);
	execute(store, "BEGIN");
	take_steps(store, 0, version);
	execute_all(store, schema_steps[version - 1].borrow);
	take_steps(store, version, STORE_VERSION);
	return finish_opening(store);
}

static bool has_file_beside(const char *path, const char *suffix)
{
	char name[PATH_MAX];

	SET_TEXT(name, "%s%s", path, suffix);
	return access(name, F_OK) == 0;
}

int store_open(struct store *store, const char *path, bool writable)
{
	int r;

	*store = (struct store){ 0 };
	if (writable)
		return open_for_writing(store, path);
	r = open_for_reading(store, path, "", "");
	/* In a read-only folder SQLite cannot make the files through which readers and writers
	 * agree. Without them there is no writer, so it is told to do without locks. */
	if (r == -EIO && !has_file_beside(path, "-shm") && !has_file_beside(path, "-journal"))
		r = open_for_reading(store, path,
				     has_file_beside(path, "-wal") ? "&vfs=unix-none" :
								     "&immutable=1",
				     "PRAGMA locking_mode = EXCLUSIVE");
	return r;
}

/* SQLite then takes a writer's journal for a crashed one's, and refuses once that is in force. */
int store_open_past_locks(struct store *store, const char *path)
{
	*store = (struct store){ 0 };
	return open_for_reading(store, path, "&vfs=unix-none", "PRAGMA locking_mode = EXCLUSIVE");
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
