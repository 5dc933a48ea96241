#include "span_requests.h"

#include <string.h>

#include "lib/format/span_stream.h"

bool span_request_is_sound(const struct wire_call *call, uint32_t newest_epoch)
{
	const struct wire_record_spans *request = call->request;
	struct span_decoder decoder = { .next = request->piece,
					.end = (const char *)request + call->request_size };
	const struct span_run *run = &decoder.record.run;
	int r = span_decode(&decoder);

	if (r <= 0 || run->kind != TIMESYNC_MARK_SPAN || run->event_count || run->external_kinds ||
	    !run->epoch || run->epoch > newest_epoch || request->token == INT64_MAX ||
	    strcmp(decoder.record.device, request->device) != 0)
		return false;
	do
		r = span_decode(&decoder);
	while (r > 0 && !decoder.starts_run);
	return r == 0;
}
