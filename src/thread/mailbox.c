/* A list of messages under a lock, and the uv_async_t that says when it is no longer empty. */
#include "mailbox.h"

#include <asynccancel/adapter.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/loop.h"
#include "handle/handle.h"

typedef struct {
  ac__message_t *first, **end;
} messages_t;

/* From malloc, not the pool, since any thread may be the one to free it. */
struct ac__mailbox {
  atomic_size_t refs;
  uv_mutex_t lock;
  messages_t posted;
  uint64_t collections;
  bool is_closed;

  ac_loop_t *loop;
  ac__mailbox_t **home;
  size_t reasons_to_live;
  bool wants_to_close;
  ac__mailbox_t *addressee; /* of the messages that wait to be sent, if there are any */
  messages_t unsent;
  ac_hook_t before_poll;
  ac_hook_t resource;
  AC__OWN_HANDLE(uv_async_t) own;
};

void ac__mailbox_ref(ac__mailbox_t *mailbox) {
  atomic_fetch_add(&mailbox->refs, 1);
}

void ac__mailbox_unref(ac__mailbox_t *mailbox) {
  if (atomic_fetch_sub(&mailbox->refs, 1) != 1) return;
  uv_mutex_destroy(&mailbox->lock);
  free(mailbox);
}

static void clear(messages_t *messages) {
  messages->first = NULL;
  messages->end = &messages->first;
}

static void append(messages_t *messages, ac__message_t *message, uint64_t round) {
  message->next = NULL;
  message->prev = messages->end;
  message->round = round;
  *messages->end = message;
  messages->end = &message->next;
}

static void take_out(messages_t *messages, const ac__message_t *message) {
  *message->prev = message->next;
  *(message->next ? &message->next->prev : &messages->end) = message->prev;
}

static bool post_all(ac__mailbox_t *mailbox, ac__message_t *first) {
  uv_mutex_lock(&mailbox->lock);
  bool is_open = !mailbox->is_closed;
  if (is_open) {
    for (ac__message_t *message = first, *next = NULL; message; message = next) {
      next = message->next;
      append(&mailbox->posted, message, mailbox->collections + 1);
    }
    /* Under the lock, so not once it closes. */
    if (mailbox->posted.first == first) ac__send_wakeup(&mailbox->own.uv);
  }
  uv_mutex_unlock(&mailbox->lock);
  return is_open;
}

bool ac__post(ac__mailbox_t *mailbox, ac__message_t *message) {
  message->next = NULL;
  return post_all(mailbox, message);
}

static void deliver_all(ac__message_t *message, bool has_bounced) {
  for (ac__message_t *next = NULL; message; message = next) {
    next = message->next;
    message->has_bounced = has_bounced;
    message->deliver(message);
  }
}

static void send_unsent(void *data) {
  ac__mailbox_t *from = data;
  while (from->addressee) {
    ac__mailbox_t *to = from->addressee;
    from->addressee = NULL;
    ac_hook_remove(&from->before_poll);
    ac__message_t *first = from->unsent.first;
    if (first && !post_all(to, first)) deliver_all(first, true);
  }
}

void ac__send_message(ac__mailbox_t *from, ac__mailbox_t *to, ac__message_t *message) {
  if (from->addressee != to) {
    send_unsent(from);
    from->addressee = to;
    clear(&from->unsent);
    ac_before_poll(from->loop, &from->before_poll, send_unsent, from);
  }
  append(&from->unsent, message, 0);
}

bool ac__withdraw_message(ac__mailbox_t *from, ac__mailbox_t *to, ac__message_t *message) {
  if (!message->round) {
    take_out(&from->unsent, message);
    return true;
  }
  uv_mutex_lock(&to->lock);
  bool is_waiting = message->round > to->collections;
  if (is_waiting) take_out(&to->posted, message);
  uv_mutex_unlock(&to->lock);
  return is_waiting;
}

static void collect(ac__mailbox_t *mailbox, bool closes) {
  uv_mutex_lock(&mailbox->lock);
  ac__message_t *message = mailbox->posted.first;
  clear(&mailbox->posted);
  mailbox->collections++;
  mailbox->is_closed |= closes;
  uv_mutex_unlock(&mailbox->lock);
  deliver_all(message, false);
  if (closes) send_unsent(mailbox);
}

void ac__collect_messages(ac__mailbox_t *mailbox) {
  collect(mailbox, false);
}

static void close_mailbox(void *data);

static void on_messages(uv_async_t *async) {
  ac__mailbox_t *mailbox = ac__owner_of(async);
  ac__collect_messages(mailbox);
  if (mailbox->wants_to_close) close_mailbox(mailbox);
}

void ac__keep_mailbox_alive(ac__mailbox_t *mailbox, int change) {
  mailbox->reasons_to_live += (size_t)change;
  ac__keep_loop_alive(&mailbox->own.uv, mailbox->reasons_to_live);
}

void ac__expect_message(ac__mailbox_t *mailbox, int change) {
  mailbox->loop->clock.holds += (size_t)change;
  ac__keep_mailbox_alive(mailbox, change);
}

static void on_closed(void *data) {
  ac__mailbox_t *mailbox = data;
  ac_resource_closed(&mailbox->resource);
  ac__mailbox_unref(mailbox);
}

static void close_mailbox(void *data) {
  ac__mailbox_t *mailbox = data;
  mailbox->wants_to_close = mailbox->loop->clock.holds; /* an abandoned promise expects a message */
  if (mailbox->wants_to_close) return;
  collect(mailbox, true);
  *mailbox->home = NULL;
  mailbox->loop->closing.reopen_mailbox = NULL;
  /* With no way to wait for a handle that the program has closed, the memory must stay. */
  if (!ac__close_handle(mailbox->loop, &mailbox->own.handle, on_closed)) {
    ac_resource_closed(&mailbox->resource);
  }
}

static int open_handle(ac__mailbox_t *mailbox) {
  int error = uv_async_init(mailbox->loop->uv, &mailbox->own.uv, on_messages);
  if (error) return error;
  ac__unlist_handle(&mailbox->own.handle);
  ac__init_handle(&mailbox->own.handle, mailbox);
  ac__list_handle(&mailbox->own.handle);
  ac__keep_mailbox_alive(mailbox, 0);
  return 0;
}

/* The program has closed every handle, and tasks may still wait for messages. The uv loop has its
 * descriptor for this already, so it cannot fail. */
static void reopen(ac_loop_t *loop) {
  ac__mailbox_t *mailbox = ac__mailbox_of(loop);
  if (!uv_is_closing(mailbox->own.handle.uv)) return;
  uv_mutex_lock(&mailbox->lock);
  if (open_handle(mailbox) == 0) uv_async_send(&mailbox->own.uv);
  uv_mutex_unlock(&mailbox->lock);
}

ac__mailbox_t *ac__mailbox_of(ac_loop_t *loop) {
  static const char key = 0;
  ac__mailbox_t **home = ac_loop_local(loop, &key, sizeof(ac__mailbox_t *));
  if (!home || *home) return home ? *home : NULL;
  ac__mailbox_t *made = calloc(1, sizeof *made);
  if (!made || uv_mutex_init(&made->lock) != 0) {
    free(made);
    return NULL;
  }
  atomic_init(&made->refs, 1);
  made->loop = loop;
  if (open_handle(made) != 0) {
    ac__mailbox_unref(made);
    return NULL;
  }
  clear(&made->posted);
  loop->closing.reopen_mailbox = reopen;
  made->home = home;
  ac_resource_opened(loop, &made->resource, close_mailbox, made);
  return *home = made;
}
