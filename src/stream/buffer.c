/* Growing, emptying and pinning buffers. */
#include "buffer.h"

#include <string.h>

/* Worth it if more has been taken out than is left, which keeps the moves linear. */
static void move_to_front(ac__buffer_t *buffer) {
  if (buffer->segment.link.next || buffer->bytes.data < buffer->room + buffer->bytes.size) return;
  buffer->bytes.data = memcpy(buffer->room, buffer->bytes.data, buffer->bytes.size);
}

uv_buf_t ac__make_room(ac_loop_t *loop, ac__buffer_t **buffer, size_t least, size_t want) {
  if (*buffer && ac__room_in(*buffer) < least) move_to_front(*buffer);
  if (ac__room_in(*buffer) < least) {
    size_t have = ac__size(*buffer);
    size_t room = want > least ? want : least;
    if (room < have) room = have; /* doubling keeps the copies of a long frame linear */
    ac__buffer_t *made = room < PTRDIFF_MAX / 2 ? ac_alloc(loop, sizeof *made + have + room) : NULL;
    if (!made) return ac__uv_buf(NULL, 0);
    *made = (ac__buffer_t){{made->room, have}, have + room, {.kind = AC__COPIED}};
    if (have) ac__take_bytes(buffer, made->room, have);
    *buffer = made;
  }
  return ac__uv_buf(ac__end_of(*buffer), ac__room_in(*buffer));
}

ssize_t ac__gather_bytes(ac_loop_t *loop, ac__buffer_t **buffer, const uv_buf_t *parts,
                         size_t count, size_t most) {
  size_t total = 0;
  for (size_t i = 0; i < count; i++) total += parts[i].len;
  total = ac__smaller(total, most);
  char *room = ac__make_room(loop, buffer, total, AC__SMALLEST_BUFFER).base;
  if (!room) return UV_ENOMEM;
  for (size_t done = 0; done < total; parts++) {
    size_t size = ac__smaller(parts->len, total - done);
    memcpy(room + done, parts->base, size);
    done += size;
  }
  (*buffer)->bytes.size += total;
  return (ssize_t)total;
}

bool ac__is_pinned(const ac__pins_t *pins, const void *bytes) {
  for (const ac__ring_t *link = pins->buffers.prev; link != &pins->buffers; link = link->prev) {
    const ac__buffer_t *buffer = ac__buffer_at(link);
    if ((uintptr_t)bytes - (uintptr_t)buffer->room < buffer->capacity) return true;
  }
  return false;
}

void ac__unpin_all(ac__pins_t *pins) {
  for (ac__ring_t *link = pins->buffers.next, *next = NULL; link != &pins->buffers; link = next) {
    next = link->next;
    link->next = NULL;
    if (!ac__buffer_at(link)->bytes.size) ac_free(ac__buffer_at(link));
  }
  ac__ring_init(&pins->buffers);
}
