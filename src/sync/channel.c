/* A queue of results. An item is in one place at a time: with its sender, in the ring, or in a
 * receiver's result. A receiver takes it in its own turn. Senders wait only while the ring is full,
 * so with no capacity a receiver takes from the sender itself. */
#include <asynccancel/chain.h>
#include <asynccancel/memory.h>
#include <asynccancel/sync.h>

#include "line.h"

enum { FIRST_RING = 8, LARGEST_IDLE_RING = 1024 };

struct ac_channel {
  ac__object_t object;
  bool closed;
  ac__line_t senders, until_empty;
  ac__takers_t receivers;
  size_t sender_count;
  size_t capacity;
  ac_result_t *ring; /* it grows as needed: `size` is 0 or a power of two */
  size_t size, oldest, count;
};

typedef struct {
  ac__waiter_t waiter;
  ac_result_t item;
} sender_t;

/* ---- The ring ---- */

static ac_result_t *place_of(const ac_channel_t *channel, size_t age) {
  return &channel->ring[(channel->oldest + age) & (channel->size - 1)];
}

static AC__COLD bool grow(ac_channel_t *channel) {
  size_t size = channel->size ? 2 * channel->size : FIRST_RING;
  ac_result_t *ring = ac_alloc(channel->object.loop, size * sizeof *ring);
  if (!ring) return false;
  for (size_t i = 0; i < channel->count; i++) ring[i] = *place_of(channel, i);
  ac_free(channel->ring);
  channel->ring = ring;
  channel->size = size;
  channel->oldest = 0;
  return true;
}

/* False if there is no memory. */
static bool push(ac_channel_t *channel, ac_result_t *item) {
  if (channel->count == channel->size && !grow(channel)) return false;
  *place_of(channel, channel->count++) = item->drop ? ac_move(item) : *item;
  return true;
}

static ac_result_t pop(ac_channel_t *channel) {
  ac_result_t item = *place_of(channel, 0);
  channel->oldest++;
  if (!--channel->count && channel->size > LARGEST_IDLE_RING) {
    ac_free(channel->ring);
    channel->ring = NULL;
    channel->size = 0;
  }
  return item;
}

/* ---- Senders ---- */

static void serve_sender(ac_channel_t *channel, sender_t *sender, ac_result_t result) {
  channel->sender_count--;
  ac__serve(&sender->waiter, result);
}

static sender_t *first_sender(ac_channel_t *channel) {
  return (sender_t *)ac__first_in_line(&channel->senders);
}

/* Moves the items of waiting senders in, until the ring has `most`. */
static void admit_senders(ac_channel_t *channel, size_t most) {
  for (sender_t *sender = NULL; channel->count < most && (sender = first_sender(channel));) {
    serve_sender(channel, sender, push(channel, &sender->item) ? ac_ok(0) : ac_error(UV_ENOMEM));
  }
}

/* ---- Receivers ---- */

static void take(ac_task_t *promise, void *data);

/* Offers what there is, and `more` items that are about to come. */
static void offer(ac_channel_t *channel, size_t more) {
  if (channel->receivers.next_to_offer == &channel->receivers.line) return;
  size_t items = channel->closed ? SIZE_MAX : channel->count + channel->sender_count + more;
  ac__offer_items(&channel->receivers, items, take);
}

static void notice_empty(ac_channel_t *channel) {
  if (AC__LIKELY(ac__ring_empty(&channel->until_empty)) || channel->count + channel->sender_count) {
    return;
  }
  ac__serve_all(&channel->until_empty, ac_ok(0));
}

/* Returns 0, UV_EAGAIN or UV_EOF. With a `receiver`, that is served before any sender. */
static AC__INLINE int take_item(ac_channel_t *channel, ac__taker_t *receiver, ac_result_t *item) {
  sender_t *sender = channel->count ? NULL : first_sender(channel);
  int error = channel->count || sender ? 0 : channel->closed ? UV_EOF : UV_EAGAIN;
  *item = error ? ac_error(error) : sender ? ac_move(&sender->item) : pop(channel);
  if (receiver && error != UV_EAGAIN) ac__serve_taker(&channel->receivers, receiver, *item);
  if (sender) serve_sender(channel, sender, ac_ok(0));
  admit_senders(channel, channel->capacity);
  notice_empty(channel);
  return error;
}

static void take(ac_task_t *promise, void *data) {
  (void)promise;
  ac__taker_t *receiver = data;
  ac_channel_t *channel = receiver->waiter.object;
  ac_result_t item;
  if (!receiver->has_offer) return;
  if (take_item(channel, receiver, &item) == UV_EAGAIN) ac__withdraw_offers(&channel->receivers);
  offer(channel, 0);
}

/* How many items the ring may have: each receiver that is about to take one makes room for one. */
static size_t room_with_receivers(const ac_channel_t *channel) {
  size_t room = channel->capacity + channel->receivers.offers;
  return room < channel->capacity ? SIZE_MAX : room;
}

/* ---- The interface ---- */

ac_channel_t *ac_channel_new(ac_loop_t *loop, size_t capacity) {
  ac_channel_t *channel = ac_alloc(loop, sizeof *channel);
  if (!channel) return NULL;
  *channel = (ac_channel_t){.object = {AC__CHANNEL, 1, loop}, .capacity = capacity};
  ac__ring_init(&channel->senders);
  ac__ring_init(&channel->until_empty);
  ac__init_takers(&channel->receivers);
  return channel;
}

ac_channel_t *ac_channel_ref(ac_channel_t *channel) {
  return ac__ref_object(channel, AC__CHANNEL, __func__);
}

static AC__COLD void free_channel(ac_channel_t *channel) {
  while (channel->count) {
    ac_result_t item = pop(channel);
    ac_result_clear(&item);
  }
  ac_free(channel->ring);
  ac__free_object(&channel->object);
}

void(ac_channel_unref)(void *channel) {
  if (ac__was_last_ref(channel, AC__CHANNEL, __func__)) free_channel(channel);
}

void ac_channel_close(ac_channel_t *channel) {
  AC__REQUIRE(channel, AC__CHANNEL);
  admit_senders(channel, room_with_receivers(channel));
  channel->closed = true;
  ac__serve_all(&channel->senders, ac_error(UV_EPIPE));
  channel->sender_count = 0;
  notice_empty(channel);
  offer(channel, 0);
}

int ac_try_send(ac_channel_t *channel, ac_result_t *item) {
  AC__REQUIRE(channel, AC__CHANNEL);
  if (!item) return UV_EINVAL;
  if (channel->closed) return UV_EPIPE;
  offer(channel, 1);
  admit_senders(channel, room_with_receivers(channel));
  notice_empty(channel); /* those senders may all have been cancelled */
  if (channel->count >= room_with_receivers(channel)) return UV_EAGAIN;
  return push(channel, item) ? 0 : UV_ENOMEM;
}

size_t ac_channel_count(const ac_channel_t *channel) {
  AC__REQUIRE(channel, AC__CHANNEL);
  return channel->count + channel->sender_count;
}

int ac_try_receive(ac_channel_t *channel, ac_result_t *item) {
  size_t count = ac_channel_count(channel);
  if (!item) return UV_EINVAL;
  offer(channel, 0);
  size_t offers = channel->receivers.offers;
  if (!count || !offers || channel->count > offers) return take_item(channel, NULL, item);
  *item = ac_error(UV_EAGAIN); /* those who wait go first */
  return UV_EAGAIN;
}

static void start_send(ac_task_t *promise, void *data) {
  sender_t *sender = data;
  ac_channel_t *channel = sender->waiter.object;
  if (channel->closed) {
    ac_settle(promise, ac_error(UV_EPIPE));
  } else if (channel->count < channel->capacity) {
    ac_settle(promise, push(channel, &sender->item) ? ac_ok(0) : ac_error(UV_ENOMEM));
  } else {
    channel->sender_count++;
    ac__join_line(&channel->senders, &sender->waiter);
  }
  offer(channel, 0);
}

static void cancel_send(ac_task_t *promise, void *sender) {
  (void)promise;
  ac_channel_t *channel = ((sender_t *)sender)->waiter.object;
  serve_sender(channel, sender, ac_cancelled());
  notice_empty(channel);
}

static void release_send(void *data) {
  sender_t *sender = data;
  if (sender->item.drop) ac_result_clear(&sender->item);
  ac_channel_unref(sender->waiter.object);
}

static ac_task_t *fail_instead(ac_loop_t *loop, ac_result_t *item, void *data) {
  (void)item, (void)data;
  return ac__failed(loop, UV_ENOMEM);
}

extern inline ac_task_t *ac_send(ac_channel_t *channel, ac_result_t item);

ac_task_t *ac_send_fields(ac_channel_t *channel, ac_status_t status, int error, int64_t value,
                          ac_cleanup_cb drop, uint64_t loan) {
  static const ac_promise_type_t type = {"send", start_send, cancel_send, release_send};
  ac__require_object(channel, AC__CHANNEL, "ac_send");
  sender_t *sender = ac__alloc_waiter(&channel->object, &type, sizeof *sender);
  if (!sender) {
    ac_result_t value_only = {AC_OK, 0, {value}, drop, loan};
    return ac_then(ac_ready(channel->object.loop, value_only), fail_instead, NULL);
  }
  sender->item = (ac_result_t){status, error, {value}, drop, loan};
  if (drop) sender->item = ac_move(&sender->item);
  return ac_promise_of(sender);
}

static void start_receive(ac_task_t *promise, void *receiver) {
  (void)promise;
  ac_channel_t *channel = ((ac__waiter_t *)receiver)->object;
  if (ac__join_takers(&channel->receivers, receiver)) offer(channel, 0);
}

static void cancel_receive(ac_task_t *promise, void *receiver) {
  (void)promise;
  ac_channel_t *channel = ((ac__waiter_t *)receiver)->object;
  if (ac__cancel_taker(&channel->receivers, receiver)) offer(channel, 0);
}

static void release_waiter(void *waiter) {
  ac_channel_unref(((ac__waiter_t *)waiter)->object);
}

ac_task_t *ac_receive(ac_channel_t *channel) {
  static const ac_promise_type_t type = {"receive", start_receive, cancel_receive, release_waiter};
  AC__REQUIRE(channel, AC__CHANNEL);
  return ac__new_waiter(&channel->object, &type, sizeof(ac__taker_t));
}

static void start_until_empty(ac_task_t *promise, void *waiter) {
  (void)promise;
  ac_channel_t *channel = ((ac__waiter_t *)waiter)->object;
  ac__join_line(&channel->until_empty, waiter);
  notice_empty(channel);
}

ac_task_t *ac_until_empty(ac_channel_t *channel) {
  static const ac_promise_type_t type = {"until empty", start_until_empty, ac__leave_line,
                                         release_waiter};
  AC__REQUIRE(channel, AC__CHANNEL);
  return ac__new_waiter(&channel->object, &type, sizeof(ac__waiter_t));
}
