/* Corrects one host's clock to another's. The collectives' ends give the estimate, since ranks
 * end together, and their windows give its bound. */
#pragma once

#include "correction.h"
#include "matching.h"

/* The correction covers @first_ns to @last_ns. Returns false if none fits. It sorts @meetings. */
bool meetings_fit(struct correction *correction, meeting_list *meetings, int64_t first_ns,
		  int64_t last_ns);
