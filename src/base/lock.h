/* The locks of what all loops share. Each is ready at its first use. */
#ifndef AC_BASE_LOCK_H
#define AC_BASE_LOCK_H

typedef enum { AC__HANDLE_TABLE, AC__ERRANDS, AC__LOCKS } ac__lock_t;

void ac__lock(ac__lock_t lock);
void ac__unlock(ac__lock_t lock);

#endif
