/* Growing the buffer of an inbox or an outbox. */
#include <string.h>

#include "stream.h"

uv_buf_t ac__box_room(ac_loop_t *loop, ac__box_t **box, size_t least, size_t want) {
  ac__box_t *old = *box;
  size_t have = ac__box_size(old);
  size_t room = old ? old->capacity - (size_t)(old->bytes.data - old->room) - have : 0;
  if (!old || room < least) {
    room = want > least ? want : least;
    if (room < have) room = have; /* doubling keeps the copies of a long frame linear */
    ac__box_t *made = room < PTRDIFF_MAX / 2 ? ac_alloc(loop, sizeof *made + have + room) : NULL;
    if (!made) return ac__buffer(NULL, 0);
    made->bytes = (ac_chunk_t){made->room, have};
    made->capacity = have + room;
    if (have) memcpy(made->room, old->bytes.data, have);
    ac_free(old);
    *box = made;
  }
  return ac__buffer((*box)->bytes.data + have, room);
}

ssize_t ac__box_gather(ac_loop_t *loop, ac__box_t **box, const uv_buf_t *buffers, size_t count,
                       size_t most) {
  size_t total = 0;
  for (size_t i = 0; i < count; i++) total += buffers[i].len;
  total = ac__smaller(total, most);
  char *room = ac__box_room(loop, box, total, AC__SMALLEST_BOX).base;
  if (!room) return UV_ENOMEM;
  for (size_t done = 0; done < total; buffers++) {
    size_t size = ac__smaller(buffers->len, total - done);
    memcpy(room + done, buffers->base, size);
    done += size;
  }
  (*box)->bytes.size += total;
  return (ssize_t)total;
}

size_t ac__box_take(ac__box_t **box, void *buffer, size_t size) {
  size = ac__smaller((*box)->bytes.size, size);
  memcpy(buffer, (*box)->bytes.data, size);
  ac__box_consume(box, size);
  return size;
}
