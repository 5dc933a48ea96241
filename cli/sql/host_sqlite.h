/* Sends every SQLite call to the copy that loaded the extension. A second copy in the process would
 * not know of the first one's locks. */
#pragma once

#include <sqlite3ext.h>

SQLITE_EXTENSION_INIT3
