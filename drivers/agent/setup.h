/* Gets to know a board that has just said hello, and starts the events that the user chose. */
#pragma once

#include "link.h"
#include "spans.h"

/* Refuses options with which no board could work. */
int agent_check_spec(const struct device_spec *spec, struct problem *problem);

/* -EAGAIN if the board fell silent. Events that it cannot count leave a warning in @traits and
 * none in @events, since its clock is of use without them. */
int agent_set_up(struct agent_link *link, const struct device_spec *spec,
		 const struct link_message *hello, struct counter_traits *traits,
		 struct span_events *events, struct problem *problem);
