/* Settling a promise from another thread, by a message to its loop. */
#include <asynccancel.h>

#include "base/fatal.h"
#include "mailbox.h"

struct ac_settler {
  ac__message_t message;
  ac__mailbox_t *mailbox;
  ac_task_t *promise;
  ac_result_t result;
};

static void settle(ac__message_t *message) {
  ac_settler_t *settler = (ac_settler_t *)message;
  ac_settle(settler->promise, settler->result);
  ac_unref(settler->promise);
  ac__expect_message(settler->mailbox, -1);
  ac_free(settler);
}

ac_settler_t *ac_settler_new(ac_task_t *promise) {
  ac_loop_t *loop = ac_task_loop(promise);
  ac__mailbox_t *mailbox = ac__mailbox_of(loop);
  ac_settler_t *settler = mailbox ? ac_alloc(loop, sizeof *settler) : NULL;
  if (!settler) {
    ac_settle(promise, ac_error(UV_ENOMEM));
    return NULL;
  }
  *settler =
      (ac_settler_t){.message.deliver = settle, .mailbox = mailbox, .promise = ac_ref(promise)};
  ac__expect_message(mailbox, +1);
  return settler;
}

void ac_settle_from_thread(ac_settler_t *settler, ac_result_t result) {
  if (!settler) ac__fatal("NULL was passed to ", __func__);
  settler->result = result;
  ac__post(settler->mailbox, &settler->message);
}
