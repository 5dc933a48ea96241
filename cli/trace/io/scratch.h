/* Nameless files in $TMPDIR, or else /var/tmp, for what would not fit in memory. */
#pragma once

/* Returns the descriptor, or -1 after reporting why there is none. */
int scratch_open(void);
/* Reports errno as a failure of a scratch file. */
int scratch_failed(void);
