/* An item is in one place at a time: with its sender, in the ring, or in a receiver's result.
 * Receivers wait only while the ring is empty, and senders only while it is full. */
#include <asynccancel/chain.h>
#include <asynccancel/sync.h>

#include "waiters.h"

/* Inlines the public calls that a hand-off is made of. The build compiles them with this file. */
#define AC__FLATTEN __attribute__((flatten))

struct ac_channel {
  ac_loop_t *loop;
  size_t refs;
  bool closed;
  ac__waiter_t senders, receivers;
  size_t capacity, oldest, count;
  ac_result_t ring[];
};

typedef struct {
  ac__waiter_t waiter;
  ac_result_t item;
} sender_t;

ac_channel_t *ac_channel_new(ac_loop_t *loop, size_t capacity) {
  if (capacity > PTRDIFF_MAX / sizeof(ac_result_t)) return NULL;
  ac_channel_t *channel = ac_alloc(loop, sizeof *channel + capacity * sizeof(ac_result_t));
  if (!channel) return NULL;
  *channel = (ac_channel_t){.loop = loop, .refs = 1, .capacity = capacity};
  ac__init_line(&channel->senders);
  ac__init_line(&channel->receivers);
  return channel;
}

static void push(ac_channel_t *channel, ac_result_t *item) {
  size_t place = channel->oldest + channel->count++;
  channel->ring[place < channel->capacity ? place : place - channel->capacity] = ac_move(item);
}

static ac_result_t pop(ac_channel_t *channel) {
  const ac_result_t *item = &channel->ring[channel->oldest];
  if (++channel->oldest == channel->capacity) channel->oldest = 0;
  channel->count--;
  return *item;
}

static AC__RARE void free_channel(ac_channel_t *channel) {
  while (channel->count) {
    ac_result_t item = pop(channel);
    ac_result_clear(&item);
  }
  ac_free(channel);
}

void ac_channel_unref(ac_channel_t *channel) {
  if (channel && --channel->refs == 0) free_channel(channel);
}

void ac_channel_close(ac_channel_t *channel) {
  channel->closed = true;
  ac__serve_all(&channel->senders, ac_error(UV_EPIPE));
  ac__serve_all(&channel->receivers, ac_error(UV_EOF));
}

int ac_try_send(ac_channel_t *channel, ac_result_t *item) {
  if (channel->closed) return UV_EPIPE;
  ac__waiter_t *receiver = ac__first_in_line(&channel->receivers);
  if (receiver) {
    ac__serve(receiver, ac_move(item));
  } else if (channel->count < channel->capacity) {
    push(channel, item);
  } else {
    return UV_EAGAIN;
  }
  return 0;
}

static AC__FLATTEN void start_send(ac_task_t *promise, void *data) {
  sender_t *sender = data;
  ac_channel_t *channel = sender->waiter.object;
  int error = ac_try_send(channel, &sender->item);
  if (error == UV_EAGAIN) {
    ac__join_line(&channel->senders, &sender->waiter);
  } else {
    ac_settle(promise, error ? ac_error(error) : ac_ok(0));
  }
}

static void release_send(void *data) {
  sender_t *sender = data;
  ac_result_clear(&sender->item);
  ac_channel_unref(sender->waiter.object);
}

extern inline ac_task_t *ac_send(ac_channel_t *channel, ac_result_t item);

AC__FLATTEN ac_task_t *ac_send_fields(ac_channel_t *channel, ac_status_t status, int error,
                                      int64_t value, ac_cleanup_cb drop) {
  static const ac_promise_type_t type = {"send", start_send, ac__leave_line, release_send};
  AC__REQUIRE_OBJECT(channel);
  ac_result_t item = {status, error, {value}, drop};
  sender_t *sender =
      ac__alloc_waiter(channel->loop, &type, sizeof *sender, channel, &channel->refs);
  if (!sender) {
    ac_task_t *failed = ac_ready(channel->loop, ac_error(UV_ENOMEM));
    return item.drop ? ac_defer(failed, item.drop, item.ptr) : failed;
  }
  sender->item = item;
  return ac_promise_of(sender);
}

static AC__FLATTEN void start_receive(ac_task_t *promise, void *data) {
  ac__waiter_t *receiver = data;
  ac_channel_t *channel = receiver->object;
  sender_t *sender = (sender_t *)ac__first_in_line(&channel->senders);
  if (channel->count) {
    ac_settle(promise, pop(channel));
    if (sender) push(channel, &sender->item);
  } else if (sender) {
    ac_settle(promise, ac_move(&sender->item));
  } else if (channel->closed) {
    ac_settle(promise, ac_error(UV_EOF));
  } else {
    ac__join_line(&channel->receivers, receiver);
  }
  if (sender) ac__serve(&sender->waiter, ac_ok(0));
}

static void release_receive(void *receiver) {
  ac_channel_unref(((ac__waiter_t *)receiver)->object);
}

AC__FLATTEN ac_task_t *ac_receive(ac_channel_t *channel) {
  static const ac_promise_type_t type = {"receive", start_receive, ac__leave_line, release_receive};
  AC__REQUIRE_OBJECT(channel);
  return ac__new_waiter(channel->loop, &type, channel, &channel->refs);
}
