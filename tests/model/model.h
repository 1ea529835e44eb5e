/* The stream model: random operations on a stack of streams, with a cancel, a stop, a reset, a
 * socket error or a failed allocation at any point. What the peer gets is held against what the
 * operations said. MODEL_PERCENT scales the number of seeds, and MODEL_SEED runs just one. */
#ifndef TESTS_MODEL_H
#define TESTS_MODEL_H

#include <string.h>
#include <unistd.h>

#include "support/parts.h"

enum { MOST = 1 << 22, LONGEST = 3000, LARGEST = 40000, IDLE_MS = 10 };

/* ---- run.c ---- */

unsigned draw(unsigned bound);
size_t draw_size(void);

#define REQUIRE(holds) ((holds) ? (void)0 : fail_with_seed(#holds))
void fail_with_seed(const char *claim);

/* `task`, or a coroutine that awaits it, so that the short path is taken too. */
ac_task_t *maybe_in_coroutine(ac_task_t *task);

/* One iteration of the loop, and one millisecond. */
void turn(void);
extern unsigned turns;

typedef enum { FAKE, LOOPBACK, A_FILE } bottom_t;
typedef enum { PLAINLY, AWAITED, BY_RESET, BY_ABORT, AT_THE_LIMIT } closing_t;

/* What this seed does, and what its peer has seen. */
typedef struct {
  bottom_t bottom;
  closing_t closing;
  unsigned layers;
  bool has_tls;
  bool had_fault; /* of the socket or the disk, or in allocating */
  bool was_told;  /* a task was given an error */
  char input[MOST], output[MOST];
  size_t input_size, input_sent, input_read, output_size;
  bool peer_has_ended;
  int peers_end; /* 0 if it is clean, and UV_EAGAIN until it comes */
} scene_t;

extern scene_t scene;

/* ---- transports.c ---- */

/* A connection like a socket's, whose first end splits, stalls and fails at random. */
void open_wire(ac_loop_t *peers_loop, ac_stream_t *ends[2]);
void stir_transports(void);
void break_wire(int error);
extern int64_t wire_read_at_ms;

/* A layer that scrambles the bytes, and may be slow to close. */
ac_stream_t *scrambled(ac_stream_t *lower);

/* Gives `bytes` at a random pace, and then `last`: 0, an error, or UV_EAGAIN for ever. What is
 * written to it must be the peer's input. NULL if there is no memory. */
ac_stream_t *source_of(const char *bytes, size_t size, int last);

/* ---- reads.c ---- */

void go_on_reading(ac_stream_t *stream);
void cancel_read(void);
void stop_reading(void);

/* ---- writes.c ---- */

void begin_write(ac_stream_t *stream);
void cancel_a_write(void);
void note_ended_writes(void);
bool is_relaying(void);
void check_output(bool loss_was_told);

#endif
