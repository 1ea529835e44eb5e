/* What channels, semaphores, events and I/O objects begin with: a count, and a tag that says what
 * they are, since their releases take a `void *`. Also how a call on one is refused. */
#ifndef AC_SYNC_OBJECT_H
#define AC_SYNC_OBJECT_H

#include <asynccancel/loop.h>
#include <asynccancel/memory.h>
#include <asynccancel/task.h>

#include "base/fatal.h"

/* Numbers that other memory is unlikely to begin with. */
typedef enum {
  AC__RELEASED = 0x0ac0dead,
  AC__EVENT,
  AC__SEMAPHORE,
  AC__CHANNEL,
  AC__CONDITION,
  AC__IO
} ac__tag_t;

typedef struct {
  ac__tag_t tag;
  uint32_t refs;
  ac_loop_t *loop;
} ac__object_t;

/* With no object there is no loop, and so no way to make a task that fails. */
static inline void ac__require_object(const void *object, ac__tag_t tag, const char *call) {
  if (AC__UNLIKELY(!object)) ac__fatal("NULL was passed to ", call);
  ac__tag_t found = ((const ac__object_t *)object)->tag;
  if (AC__LIKELY(found == tag)) return;
  ac__fatal(found == AC__RELEASED ? "an object that had been released was passed to "
                                  : "an object of the wrong type was passed to ",
            call);
}

#define AC__REQUIRE(object, tag) ac__require_object(object, tag, __func__)

/* Both take NULL. */
static inline void *ac__ref_object(void *object, ac__tag_t tag, const char *call) {
  if (!object) return NULL;
  ac__require_object(object, tag, call);
  ((ac__object_t *)object)->refs++;
  return object;
}

static inline bool ac__was_last_ref(void *object, ac__tag_t tag, const char *call) {
  if (!object) return false;
  ac__require_object(object, tag, call);
  return --((ac__object_t *)object)->refs == 0;
}

static inline void ac__free_object(ac__object_t *object) {
  object->tag = AC__RELEASED;
  ac_free(object);
}

static inline ac_task_t *ac__failed(ac_loop_t *loop, int error) {
  return ac_ready(loop, ac_error(error));
}

#endif
