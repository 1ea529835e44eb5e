/* The way for other threads to get something to a loop. A loop has one mailbox, from its first use
 * until it closes. */
#ifndef AC_THREAD_MAILBOX_H
#define AC_THREAD_MAILBOX_H

#include <asynccancel/loop.h>

typedef struct ac__mailbox ac__mailbox_t;

typedef struct ac__message {
  struct ac__message *next, **prev;
  uint64_t round; /* the collection that it was posted for; 0 until then */
  void (*deliver)(struct ac__message *message); /* on the loop's thread, in the order posted */
  bool has_bounced;
} ac__message_t;

/* Borrowed for as long as a task of the loop is live. NULL if there is no memory or
 * no descriptor. */
ac__mailbox_t *ac__mailbox_of(ac_loop_t *loop);

/* Counts a message that a task waits for, with +1, or that it no longer does, with -1. Meanwhile
 * the loop is alive and open, and its virtual time stands still. */
void ac__expect_message(ac__mailbox_t *mailbox, int change);

/* The same, but it only keeps the loop alive. */
void ac__keep_mailbox_alive(ac__mailbox_t *mailbox, int change);

/* Posts a message from the loop of `from`, before that next polls. Those that go to one mailbox in
 * a row take its lock once. If that has closed, they are delivered here with `has_bounced` set,
 * maybe inside a later call of this. `to` has to last until then. */
void ac__send_message(ac__mailbox_t *from, ac__mailbox_t *to, ac__message_t *message);

/* Takes back a message of ac__send_message(). False if it has been collected. */
bool ac__withdraw_message(ac__mailbox_t *from, ac__mailbox_t *to, ac__message_t *message);

/* Delivers what has been posted, now. */
void ac__collect_messages(ac__mailbox_t *mailbox);

/* ---- From any thread ---- */

/* False if the loop has closed. Any message that is taken is delivered. */
bool ac__post(ac__mailbox_t *mailbox, ac__message_t *message);

/* A reference lets it be posted to after its loop has gone. */
void ac__mailbox_ref(ac__mailbox_t *mailbox);
void ac__mailbox_unref(ac__mailbox_t *mailbox);

#endif
