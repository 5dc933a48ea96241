/* Looks for the devices of each spec, on a thread each time, as a driver may hang even in that. */
#pragma once

#include "daemon/base/mailbox.h"
#include "daemon/config/config.h"

struct discovery {
	struct mailbox *mailbox;
	/* Called on the event loop's thread, after each look. */
	void (*on_found)(struct discovery *discovery, const struct device_spec *spec,
			 const struct counter_address *found, size_t count);
	struct scan *scans; /* one for each spec whose devices have to be looked for */
};

/* Takes the specs of @config, and looks at once. */
void discovery_configure(struct discovery *discovery, const struct config *config);
/* Looks again for each spec whose last look has ended. */
void discovery_scan(struct discovery *discovery);
/* Whether a result has yet to be taken in; and whether a thread has yet to end. */
bool discovery_is_busy(const struct discovery *discovery);
bool discovery_has_threads(const struct discovery *discovery);
void discovery_free(struct discovery *discovery);
