/* Several loops in one timeline. */
#ifndef AC_DEBUG_TIMELINE_H
#define AC_DEBUG_TIMELINE_H

#include <asynccancel/observe.h>

/* ac_record_timeline(), as the row `row` of a file. The first row is 1, and opens the file's array.
 * The caller closes that, with "]". */
int ac__record_timeline_row(ac_loop_t *loop, FILE *file, unsigned row, const char *name);

#endif
