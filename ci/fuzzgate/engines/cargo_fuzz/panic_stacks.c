// Preloaded into a Rust harness. If the harness replaces the panic hook, a panic unwinds to
// libfuzzer-sys, which aborts when the stack is gone. This keeps the stacks of a thread's last
// panics, and prints them, oldest first, if that thread aborts.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>

enum { KEPT = 4, DEEPEST = 128 };

static __thread __attribute__((tls_model("initial-exec"))) struct {
  unsigned long count;
  int depths[KEPT];
  void *stacks[KEPT][DEEPEST];
} panics;

static int (*next_raise)(void *);
static void (*next_abort)(void);

// The first backtrace allocates, which would look like an input's leak.
__attribute__((constructor)) static void start(void) {
  next_raise = (int (*)(void *))dlsym(RTLD_NEXT, "_Unwind_RaiseException");
  next_abort = (void (*)(void))dlsym(RTLD_NEXT, "abort");
  void *frame;
  backtrace(&frame, 1);
}

int _Unwind_RaiseException(void *exception) {
  unsigned slot = panics.count++ % KEPT;
  panics.depths[slot] = backtrace(panics.stacks[slot], DEEPEST);
  if (!next_raise) start();
  return next_raise(exception);
}

// As the sanitizers print a frame, so that it is symbolized with theirs.
static void print_frame(int number, char *call) {
  Dl_info symbol;
  struct link_map *module;
  if (!dladdr1(call, &symbol, (void **)&module, RTLD_DL_LINKMAP)) return;
  const char *file = *module->l_name ? module->l_name : (const char *)getauxval(AT_EXECFN);
  dprintf(2, "    #%d %p  (%s+%p)\n", number, call, file, call - module->l_addr);
}

void abort(void) {
  for (unsigned long n = panics.count > KEPT ? panics.count - KEPT : 0; n < panics.count; n++) {
    dprintf(2, "\nfuzzgate: a panic unwound from here:\n");
    for (int frame = 0; frame < panics.depths[n % KEPT]; frame++)
      print_frame(frame, (char *)panics.stacks[n % KEPT][frame] - 1);
  }
  if (!next_abort) start();
  next_abort();
  __builtin_unreachable();
}
