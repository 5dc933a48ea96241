/* timesync.so: the SQL functions of the loadable SQLite extension. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/io/parse.h"
#include "host_sqlite.h"
#include "lib/base/util.h"
#include "sql_source.h"

SQLITE_EXTENSION_INIT1

/* SQLite before 3.31 has no such flag, and ignores the bit. */
#ifndef SQLITE_DIRECTONLY
#define SQLITE_DIRECTONLY 0x80000
#endif
/* A REAL from here up may have been rounded. */
#define LEAST_INEXACT_REAL 0x1p53
/* Seconds, ms or us since 1970 lie between these, and as ns would pick the oldest epoch. */
#define LEAST_WRONG_NEAR_NS NS_PER_S
#define LEAST_RIGHT_NEAR_NS (NS_PER_S * 10000000)

enum answer { ANSWER_NS, ANSWER_EARLIEST_NS, ANSWER_LATEST_NS, ANSWER_PROBLEM, ANSWER_COUNT };

static const char *const function_names[ANSWER_COUNT] = {
	"timesync_ns",
	"timesync_earliest_ns",
	"timesync_latest_ns",
	"timesync_problem",
};

/* Shared by the functions of one connection, and freed with the last of them. */
struct connection {
	struct sql_source source;
	unsigned int references;
	struct function {
		struct connection *connection;
		enum answer answer;
	} functions[ANSWER_COUNT];
};

PRINTF_LIKE(2, 3) static void fail(sqlite3_context *context, const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	sqlite3_result_error(context, message, -1);
}

static const char *text_of(sqlite3_value *value)
{
	const unsigned char *text = sqlite3_value_text(value);

	return text ? (const char *)text : "";
}

/* These two return NULL, or what is wrong. Ticks from 2^63 up are negative in an INTEGER. */
static const char *read_ticks(sqlite3_value *value, int type, uint64_t *ticks)
{
	const char *text;
	double real;

	if (LIKELY(type == SQLITE_INTEGER)) {
		*ticks = (uint64_t)sqlite3_value_int64(value);
		return NULL;
	}
	if (type == SQLITE_TEXT) {
		text = text_of(value);
		return parse_ticks(text, (size_t)sqlite3_value_bytes(value), ticks);
	}
	if (type == SQLITE_BLOB)
		return "ticks must be an integer or its digits, not a BLOB";
	real = sqlite3_value_double(value);
	if (real >= LEAST_INEXACT_REAL)
		return "a REAL this large has lost its last digits; keep ticks as INTEGER or TEXT";
	*ticks = real >= 0 ? (uint64_t)real : 0;
	return (double)*ticks == real ? NULL : "ticks must be a whole number from 0 up";
}

static const char *read_near(sqlite3_value *value, struct timesync_query *query)
{
	int type = sqlite3_value_numeric_type(value);

	if (type == SQLITE_NULL)
		return NULL;
	if (type == SQLITE_TEXT && !strcmp(text_of(value), "now")) {
		query->flags = TIMESYNC_NEAR_NOW;
		return NULL;
	}
	query->flags = TIMESYNC_NEAR;
	query->near_ns = sqlite3_value_int64(value);
	if (type == SQLITE_TEXT || type == SQLITE_BLOB ||
	    (query->near_ns >= LEAST_WRONG_NEAR_NS && query->near_ns < LEAST_RIGHT_NEAR_NS))
		return "the near time must be nanoseconds since 1970, or 'now'";
	return NULL;
}

static const char *explain(int error)
{
	if (error == -ENOTUNIQ)
		return "ambiguous: the counter had this value more than once; give a near time as the third argument";
	if (error == -ECONNREFUSED)
		return "the daemon is not running; start it, or pick a file with timesync_open(PATH)";
	return timesync_strerror(error);
}

/* DEVICE, TICKS [, NEAR_NS] */
static void convert(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	const struct function *function = sqlite3_user_data(context);
	struct sql_source *source = &function->connection->source;
	struct timesync_query query = { .flags = TIMESYNC_ANY_EPOCH };
	const char *name = (const char *)sqlite3_value_text(arguments[0]), *problem;
	int type = sqlite3_value_type(arguments[1]), r;
	struct timesync_device *device;
	struct timesync_time time = { 0 };
	uint64_t ticks = 0;

	if (!name || type == SQLITE_NULL)
		return;
	r = sql_source_get_device(source, name, (size_t)sqlite3_value_bytes(arguments[0]), &device);
	problem = r < 0 ? explain(r) : read_ticks(arguments[1], type, &ticks);
	/* An empty cell of an imported CSV file is no stamp. */
	if (problem == parse_no_value)
		return;
	if (!problem && count > 2)
		problem = read_near(arguments[2], &query);
	if (!problem && (r = sql_source_convert(source, device, ticks, &query, &time)) < 0)
		problem = explain(r);

	if (function->answer == ANSWER_PROBLEM)
		sqlite3_result_text(context, problem, -1, SQLITE_STATIC);
	else if (problem)
		fail(context, "%s('%.100s', %.100s): %s", function_names[function->answer], name,
		     type == SQLITE_BLOB ? "..." : text_of(arguments[1]), problem);
	else if (function->answer == ANSWER_NS)
		sqlite3_result_int64(context, time.ns);
	else
		sqlite3_result_int64(context, function->answer == ANSWER_EARLIEST_NS ?
						      time.earliest_ns :
						      time.latest_ns);
}

/* PATH, or NULL for the daemon. Gives the number of devices. */
static void open_source(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	const struct function *function = sqlite3_user_data(context);
	const char *path = (const char *)sqlite3_value_text(arguments[0]);
	size_t device_count;
	int r = sql_source_open(&function->connection->source, path, &device_count);

	if (r == 0)
		sqlite3_result_int64(context, (sqlite3_int64)device_count);
	else if (!path)
		fail(context, "timesync_open(NULL): %s", explain(r));
	else if (r == -ENOEXEC)
		fail(context, "cannot open %s: it is neither a calibration file nor a store", path);
	else
		fail(context, "cannot open %s: %s", path,
		     r == -EBADMSG || r == -EPROTONOSUPPORT ? timesync_strerror(r) : strerror(-r));
}

static void release(void *data)
{
	struct connection *connection = ((struct function *)data)->connection;

	if (--connection->references > 0)
		return;
	sql_source_close(&connection->source);
	free(connection);
}

/* SQLite releases the function even if this fails. */
static int define(sqlite3 *db, const char *name, int argument_count, int flags,
		  void (*call)(sqlite3_context *, int, sqlite3_value **), struct function *function)
{
	function->connection->references++;
	return sqlite3_create_function_v2(db, name, argument_count, SQLITE_UTF8 | flags, function,
					  call, NULL, NULL, release);
}

int sqlite3_timesync_init(sqlite3 *db, char **error, const sqlite3_api_routines *api);

int sqlite3_timesync_init(sqlite3 *db, char **error, const sqlite3_api_routines *api)
{
	struct connection *connection;
	int result;

	SQLITE_EXTENSION_INIT2(api);
	if (sqlite3_libversion_number() < 3026000) {
		*error = sqlite3_mprintf("timesync needs SQLite 3.26 or later");
		return SQLITE_ERROR;
	}
	connection = calloc(1, sizeof(*connection));
	if (!connection)
		return SQLITE_NOMEM;
	connection->references = 1;
	for (enum answer answer = 0; answer < ANSWER_COUNT; answer++)
		connection->functions[answer] = (struct function){ connection, answer };

	/* A view in somebody's database must not open files. */
	result = define(db, "timesync_open", 1, SQLITE_DIRECTONLY, open_source,
			connection->functions);
	/* Not deterministic, since timesync_open() changes what they give. */
	for (enum answer answer = 0; answer < ANSWER_COUNT; answer++)
		for (int count = 2; count <= 3 && result == SQLITE_OK; count++)
			result = define(db, function_names[answer], count, 0, convert,
					&connection->functions[answer]);
	release(connection->functions);
	return result;
}
