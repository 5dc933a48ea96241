#include "span_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "records.h"
#include "daemon/base/log.h"

#define PIECE_BYTES 16384
/* Some 100,000 spans: minutes of a UART's, while the store cannot be written. */
#define MOST_PIECES_PER_DEVICE 256
/* More than one piece holds, so that dropping keeps up with writing. */
#define DROPS_PER_PIECE 8192
/* A stop waits three seconds for the last commit. The next daemon settles what is left. */
#define LAST_SETTLE_NS NS_PER_S
#define DROP_LOG_INTERVAL_NS (60 * NS_PER_S)

struct span_piece {
	char device[TIMESYNC_NAME_SIZE];
	struct span_encoder encoder;
	size_t count;
	size_t rank; /* from 1, among the device's that were waiting */
	TAILQ_ENTRY(span_piece) link;
	char bytes[PIECE_BYTES];
};

void span_writer_init(struct span_writer *writer, struct store *store,
		      span_device_finder *find_device, void *context)
{
	writer->store = store;
	writer->find_device = find_device;
	writer->context = context;
	pthread_mutex_init(&writer->lock, NULL);
	TAILQ_INIT(&writer->waiting);
	TAILQ_INIT(&writer->in_hand);
}

static void free_pieces(struct span_pieces *pieces)
{
	for (struct span_piece *piece = TAILQ_FIRST(pieces), *next; piece; piece = next) {
		next = TAILQ_NEXT(piece, link);
		free(piece);
	}
	TAILQ_INIT(pieces);
}

static void log_dropped(struct span_writer *writer)
{
	if (!writer->dropped_count)
		return;
	log_message(LOG_WARNING, NULL,
		    "spans fill their quarter of history_max_size, so the user with the most has "
		    "lost the oldest %" PRId64,
		    writer->dropped_count);
	writer->dropped_count = 0;
	writer->dropped_logged_ns = clock_ns(CLOCK_MONOTONIC);
}

void span_writer_close(struct span_writer *writer)
{
	const struct span_piece *piece;
	size_t count = 0;

	TAILQ_FOREACH(piece, &writer->waiting, link)
		count += piece->count;
	if (count)
		log_message(LOG_WARNING, NULL, "%zu spans are lost, as the store cannot be written",
			    count);
	log_dropped(writer);
	free_pieces(&writer->waiting);
}

/* Each device has its own pieces, so that its spans form long runs. */
static struct span_piece *encode(struct span_pieces *pieces, const struct span_record *record)
{
	struct span_piece *piece;
	size_t owned = 0;

	TAILQ_FOREACH_REVERSE(piece, pieces, span_pieces, link)
	if (strcmp(piece->device, record->device) == 0 && owned++ == 0 &&
	    span_encode(&piece->encoder, record))
		return piece;
	piece = owned < MOST_PIECES_PER_DEVICE ? calloc(1, sizeof(*piece)) : NULL;
	if (!piece)
		return NULL;
	SET_TEXT(piece->device, "%s", record->device);
	piece->rank = owned + 1;
	piece->encoder = (struct span_encoder){ .bytes = piece->bytes, .capacity = PIECE_BYTES };
	span_encode(&piece->encoder, record);
	TAILQ_INSERT_TAIL(pieces, piece, link);
	return piece;
}

size_t span_writer_queue(struct span_writer *writer, const struct span_record *record)
{
	struct span_piece *piece;
	size_t rank;

	pthread_mutex_lock(&writer->lock);
	piece = encode(&writer->waiting, record);
	if (piece)
		piece->count++;
	rank = piece ? piece->rank : 0;
	pthread_mutex_unlock(&writer->lock);
	return rank;
}

static size_t count_spans(const struct span_pieces *pieces, const char *device)
{
	const struct span_piece *piece;
	size_t count = 0;

	TAILQ_FOREACH(piece, pieces, link)
		if (strcmp(piece->device, device) == 0)
			count += piece->count;
	return count;
}

size_t span_writer_count(struct span_writer *writer, const char *device)
{
	size_t count;

	pthread_mutex_lock(&writer->lock);
	count = count_spans(&writer->waiting, device) + count_spans(&writer->in_hand, device);
	pthread_mutex_unlock(&writer->lock);
	return count;
}

static bool write_piece(struct span_writer *writer, const char *device, struct span_origin origin,
			const char *piece, size_t size)
{
	int64_t device_id = 0;

	if (!writer->find_device(writer->context, device, &device_id, NULL))
		return false;
	span_store_write(writer->store, device_id, origin, piece, size);
	writer->dropped_count +=
		span_store_drop_surplus(writer->store, writer->store_bytes, DROPS_PER_PIECE);
	return true;
}

void span_writer_add(struct span_writer *writer, const struct program_spans *spans)
{
	const struct wire_record_spans *request = spans->call->request;
	const struct span_origin origin = { spans->uid, spans->pid, request->token };

	if (!write_piece(writer, request->device, origin, request->piece,
			 spans->call->request_size - sizeof(*request)))
		*spans->status = -ENODEV;
}

static bool settle_some(struct span_writer *writer)
{
	bool has_more = false;

	for (int64_t id = 0; (id = span_store_next_pending_device(writer->store, id));) {
		struct view view;

		if (writer->find_device(writer->context, NULL, &id, &view))
			has_more |= span_store_settle(writer->store, id, &view);
	}
	return has_more;
}

void span_writer_commit(struct span_writer *writer, bool is_last)
{
	const struct span_piece *piece;

	pthread_mutex_lock(&writer->lock);
	TAILQ_CONCAT(&writer->in_hand, &writer->waiting, link);
	pthread_mutex_unlock(&writer->lock);
	TAILQ_FOREACH(piece, &writer->in_hand, link) {
		int64_t token = STORE_INTEGER(writer->store, 0,
					      "SELECT max(token) FROM span_batches WHERE uid = ?",
					      "i", STORE_UID_FIRMWARE) +
				1;

		write_piece(writer, piece->device,
			    (struct span_origin){ STORE_UID_FIRMWARE, 0, token }, piece->bytes,
			    piece->encoder.size);
	}
	for (int64_t until_ns = clock_ns(CLOCK_MONOTONIC) + LAST_SETTLE_NS;;) {
		writer->has_backlog = settle_some(writer);
		if (!writer->has_backlog || !is_last || clock_ns(CLOCK_MONOTONIC) > until_ns)
			break;
	}
}

void span_writer_finish(struct span_writer *writer, bool is_committed)
{
	pthread_mutex_lock(&writer->lock);
	if (is_committed)
		free_pieces(&writer->in_hand);
	TAILQ_CONCAT(&writer->in_hand, &writer->waiting, link);
	TAILQ_CONCAT(&writer->waiting, &writer->in_hand, link);
	pthread_mutex_unlock(&writer->lock);
	if (clock_ns(CLOCK_MONOTONIC) - writer->dropped_logged_ns >= DROP_LOG_INTERVAL_NS ||
	    !writer->dropped_logged_ns)
		log_dropped(writer);
}
