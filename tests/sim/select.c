/* Channels whose only receivers are races, nested and wrapped. Whatever is cancelled and whichever
 * wins, each item that was sent is delivered once, or is still in its channel. */
#include "sim.h"

enum { CHANNELS = 3, MAX_ITEMS = 2000, MAX_DEPTH = 2, PATIENCE_MS = 6 };

typedef struct {
  bool sent, delivered, left;
} item_t;

static ac_channel_t *channels[CHANNELS];
static item_t items[MAX_ITEMS];
static unsigned item_count;
static bool is_closing;

static void drop_item(void *item) {
  ((item_t *)item)->left = is_closing;
}

static ac_result_t new_item(void) {
  REQUIRE(item_count < MAX_ITEMS, "the model has room");
  items[item_count] = (item_t){0};
  return ac_ok_ptr(&items[item_count++], drop_item);
}

void open_selects(void) {
  item_count = 0;
  is_closing = false;
  for (int i = 0; i < CHANNELS; i++) channels[i] = ac_channel_new(loop, draw(3));
}

void feed_selects(void) {
  for (int i = 0; i < CHANNELS; i++) {
    ac_result_t item = new_item();
    item_t *fed = item.ptr;
    fed->sent = channels[i] && ac_try_send(channels[i], &item) == 0;
  }
}

static ac_task_t *note_sent(ac_loop_t *on, ac_result_t *result, void *item) {
  (void)on;
  ((item_t *)item)->sent = result->status == AC_OK;
  return NULL;
}

ac_task_t *new_feed(void) {
  ac_channel_t *channel = channels[draw(CHANNELS)];
  if (!channel) return ac_yield(loop);
  ac_result_t item = new_item();
  return ac_wait_for_ms(ac_finally(ac_send(channel, item), note_sent, item.ptr), PATIENCE_MS);
}

static ac_task_t *sleep_a_little(ac_loop_t *on, ac_result_t *result, void *data) {
  (void)result, (void)data;
  return ac_sleep_ms(on, 1);
}

static ac_task_t *contest(int depth);

/* NOLINTNEXTLINE(misc-no-recursion): to a small depth */
static ac_task_t *contestant(int depth) {
  unsigned choice = draw(8);
  if (choice == 7) {
    return ac_on_cancel(ac_sleep_ms(loop, 1 + draw(PATIENCE_MS)), sleep_a_little, NULL);
  }
  if (choice >= 5 && depth < MAX_DEPTH) return contest(depth + 1);
  ac_channel_t *channel = channels[draw(CHANNELS)];
  ac_task_t *receive = channel ? ac_receive(channel) : ac_yield(loop);
  return choice == 4 ? ac_wait_for_ms(ac_named(receive, "receive"), draw(PATIENCE_MS)) : receive;
}

/* NOLINTNEXTLINE(misc-no-recursion): to a small depth */
static ac_task_t *contest(int depth) {
  ac_task_t *tasks[3];
  size_t count = 2 + draw(2);
  for (size_t i = 0; i < count; i++) tasks[i] = contestant(depth);
  ac_task_t *task = draw(2) ? ac_race(loop, tasks, count) : ac_any(loop, tasks, count, draw(2));
  return ac_wait_for_ms(task, PATIENCE_MS);
}

static ac_task_t *note_delivery(ac_loop_t *on, ac_result_t *result, void *data) {
  (void)on, (void)data;
  item_t *item = result->drop ? ac_take(result) : NULL;
  REQUIRE(!item || !item->delivered, "25: an item is delivered once");
  if (item) item->delivered = true;
  return NULL;
}

ac_task_t *new_select(void) {
  return ac_finally(contest(0), note_delivery, NULL);
}

void close_selects(void) {
  is_closing = true;
  for (int i = 0; i < CHANNELS; i++) ac_channel_unref(channels[i]);
  for (const item_t *item = items; item < items + item_count && !short_of_memory; item++) {
    REQUIRE(!item->sent || item->delivered || item->left,
            "25: a race takes nothing from its losers");
  }
}
