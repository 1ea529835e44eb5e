/* Keeping code loaded for a thread that nobody waits for. */
#ifndef AC_THREAD_PIN_H
#define AC_THREAD_PIN_H

typedef void (*ac__code_t)(void);

/* Keeps the shared object that has `code` from ever being unloaded. NULL is fine. */
void ac__pin_module(ac__code_t code);

#endif
