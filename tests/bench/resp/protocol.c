#include "protocol.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

settings_t read_settings(int argc, char **argv) {
  if (argc != 5) {
    fprintf(stderr, "usage: %s ordinary|in-place PORT IDLE_MS REQUEST_MS\n", argv[0]);
    exit(2);
  }
  return (settings_t){strcmp(argv[1], "in-place") == 0, (int)strtol(argv[2], NULL, 10),
                      (int)strtol(argv[3], NULL, 10), (int)strtol(argv[4], NULL, 10)};
}

/* ---- Parsing ---- */

static inline int read_header(const char *line, size_t size, char mark) {
  if (size < 4 || *line != mark || line[size - 2] != '\r') return -1;
  int value = 0;
  for (const char *digit = line + 1; digit < line + size - 2; digit++) {
    if ((unsigned)(*digit - '0') > 9) return -1;
    value = 10 * value + (*digit - '0');
  }
  return value > (mark == '*' ? MAX_WORDS : MAX_WORD) ? -1 : value;
}

int header_value(const char *line, size_t size, char mark) {
  return read_header(line, size, mark);
}

/* Returns the header's size, 0 if it is not all there, or -1. */
static inline ptrdiff_t parse_header(const char *bytes, size_t size, char mark, int *value) {
  for (size_t used = 1; used <= MAX_HEADER; used++) {
    if (used > size) return 0;
    if (bytes[used - 1] != '\n') continue;
    *value = read_header(bytes, used, mark);
    return *value < 0 ? -1 : (ptrdiff_t)used;
  }
  return -1;
}

ptrdiff_t parse_request(const char *bytes, size_t size, command_t *command) {
  ptrdiff_t used = parse_header(bytes, size, '*', &command->count);
  for (int i = 0; used > 0 && i < command->count; i++) {
    int length = 0;
    ptrdiff_t header = parse_header(bytes + used, size - used, '$', &length);
    if (header <= 0) return header;
    if (size - used < (size_t)header + length + 2) return 0;
    command->words[i] = (word_t){bytes + used + header, length};
    used += header + length + 2;
  }
  return used;
}

/* ---- The store: a table with open addressing, which keeps each value as its reply ---- */

enum { SLOTS = 8192 };

typedef struct {
  size_t key_size, reply_size;
  char key[MAX_WORD], reply[MAX_REPLY];
} entry_t;

static entry_t *slots[SLOTS];

/* The key's slot, or a free one. NULL if the table is full. */
static entry_t **slot_of(word_t key) {
  uint32_t hash = 0;
  for (size_t i = 0; i < key.size; i++) hash = hash * 31 + (unsigned char)key.bytes[i];
  hash = hash * 0x9e3779b1 >> 16;
  for (unsigned tries = 0; tries < SLOTS; tries++) {
    entry_t **slot = &slots[(hash + tries) % SLOTS];
    if (!*slot || ((*slot)->key_size == key.size && !memcmp((*slot)->key, key.bytes, key.size))) {
      return slot;
    }
  }
  return NULL;
}

#define WORD(text) ((word_t){text, sizeof(text) - 1})

static word_t set(word_t key, word_t value) {
  entry_t **slot = slot_of(key);
  if (slot && !*slot && (*slot = malloc(sizeof **slot))) {
    (*slot)->key_size = key.size;
    memcpy((*slot)->key, key.bytes, key.size);
  }
  if (!slot || !*slot) return WORD("-ERR full\r\n");
  char *end = (*slot)->reply;
  *end++ = '$';
  for (size_t unit = value.size >= 100 ? 100 : 10; unit > 1; unit /= 10) {
    if (value.size >= unit) *end++ = (char)('0' + value.size / unit % 10);
  }
  *end++ = (char)('0' + value.size % 10);
  *end++ = '\r';
  *end++ = '\n';
  end = (char *)memcpy(end, value.bytes, value.size) + value.size;
  *end++ = '\r';
  *end++ = '\n';
  (*slot)->reply_size = end - (*slot)->reply;
  return WORD("+OK\r\n");
}

static inline bool is(const command_t *command, word_t name, int count) {
  return command->count == count && command->words->size == name.size &&
         !memcmp(command->words->bytes, name.bytes, name.size);
}

word_t run_command(const command_t *command) {
  static long total;
  static char text[64];
  total++;
  if (is(command, WORD("SET"), 3)) return set(command->words[1], command->words[2]);
  if (is(command, WORD("GET"), 2)) {
    entry_t **slot = slot_of(command->words[1]);
    return slot && *slot ? (word_t){(*slot)->reply, (*slot)->reply_size} : WORD("$-1\r\n");
  }
  if (is(command, WORD("PING"), 1)) return WORD("+PONG\r\n");
  if (!is(command, WORD("INFO"), 2)) return WORD("-ERR unknown\r\n");
  return (word_t){text, snprintf(text, sizeof text, "+total_commands_processed:%ld\r\n", total)};
}
