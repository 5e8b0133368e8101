// Preloaded into a libFuzzer program, so that a crash costs a fork and not a start. Between two
// inputs the fuzzer forks. The parent sleeps as a checkpoint, and the child fuzzes on. If the child
// dies, the checkpoint forks another. checkpoints.py decides whether each fork is safe.
//
//   first process -> checkpoint -> fuzzer
//
// With a libFuzzer whose status lines do not pass printing.h, nothing here happens.

#include "printing.h"

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern void *__libc_stack_end;
extern void __sanitizer_purge_allocator(void) __attribute__((weak));

// After a checkpoint, this many times its cost must pass before the next.
enum { FUZZING_PER_CHECKPOINT = 20 };

// What outlives a crash.
static struct {
  pid_t checkpoint;
  uint64_t forks;
  double next_checkpoint, next_reload;
} *shared;

static const char *mark, *answers, *corpus;
static int log_fd;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

// Asks in the log, so that fuzzgate has read all that came before. If fuzzgate is gone: no.
static int agrees(const char *question, long first, long second) {
  char answer = 0;
  int fd = open(answers, O_RDONLY | O_NONBLOCK);
  if (fd < 0) return 0;
  fcntl(fd, F_SETFL, 0);
  dprintf(log_fd, "%s %s %ld %ld\n", mark, question, first, second);
  if (read(fd, &answer, 1) != 1) answer = 0;
  close(fd);
  return answer == 'y';
}

// ---- Each fork needs its own random numbers, or it would repeat the last one's inputs.

// libFuzzer's generator is a std::minstd_rand: one number, on the stack.
enum { MULTIPLIER = 48271, MODULUS = 2147483647, MOST_COPIES = 16, MOST_DRAWS_PER_RUN = 64 };
static uint32_t seed, *copies[MOST_COPIES], *generator;

// Before its first draw, the generator is one of the places that hold the seed.
static void note_copies_of_seed(void) {
  uint32_t *word = __builtin_frame_address(0), *end = __libc_stack_end;
  if (word > end || end - word > 1 << 18) return;  // This is not the main thread.
  for (int found = 0; word < end && found < MOST_COPIES; word++)
    if (*word == seed) copies[found++] = word;
}

// It is the one that has since moved along the seed's sequence.
static uint32_t *find_generator(size_t runs) {
  uint64_t state = seed;
  for (size_t draws = 0; copies[0] && draws < MOST_DRAWS_PER_RUN * runs; draws++) {
    state = state * MULTIPLIER % MODULUS;
    for (int n = 0; n < MOST_COPIES && copies[n]; n++)
      if (*copies[n] == state) return copies[n];
  }
  return NULL;
}

static void reseed(void) {
  uint64_t mixed = ((uint64_t)seed << 32 | ++shared->forks) * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
  *generator = (mixed >> 32) % (MODULUS - 1) + 1;
}

// ---- The processes.

static int has_children(void) {
  siginfo_t child;
  return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

// As a shell does. To raise a signal here would wake a sanitizer's handler.
static void end_like(int status) {
  _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

// Checkpoints come and go, but fuzzgate waits for the process that it started.
static void leave_first_process_behind(void) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  pid_t ended = fork();
  int status = W_EXITCODE(1, 0);
  if (ended == 0) return;
  while (ended > 0 && (ended = wait(&status)) != shared->checkpoint) continue;
  end_like(status);
}

// Returns in each new fuzzer.
static void serve_as_checkpoint(size_t runs) {
  pid_t previous = shared->checkpoint, fuzzer;
  shared->checkpoint = getpid();
  if (previous) kill(previous, SIGKILL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  while ((fuzzer = fork()) > 0) {
    int status;
    waitpid(fuzzer, &status, 0);
    // What a dead fuzzer left running could disturb the next one.
    if (!WIFEXITED(status) || !WEXITSTATUS(status) || has_children() ||
        !agrees("resume", WEXITSTATUS(status), runs))
      end_like(status);
  }
  if (fuzzer < 0) end_like(W_EXITCODE(1, 0));
}

// The processes that wait take no signal, and so run none of the target's handlers.
static void take_checkpoint(size_t runs) {
  double began = now();
  sigset_t all, blocked;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &blocked);
  if (!generator) generator = find_generator(runs);
  int is_safe = generator && !has_children() && agrees("fork", getpid(), log_fd);
  uint64_t forks_before = shared->forks;
  if (is_safe) {
    struct itimerval timer;
    struct sigaction on_child, by_default = {.sa_handler = SIG_DFL};
    getitimer(ITIMER_REAL, &timer);
    sigaction(SIGCHLD, &by_default, &on_child);
    if (!shared->checkpoint) leave_first_process_behind();
    // Most of a sanitized process is freed memory in quarantine, which makes a fork slow.
    if (__sanitizer_purge_allocator) __sanitizer_purge_allocator();
    serve_as_checkpoint(runs);
    reseed();
    sigaction(SIGCHLD, &on_child, NULL);
    setitimer(ITIMER_REAL, &timer, NULL);
    dprintf(log_fd, "%s fuzzer %d 0\n", mark, getpid());
  }
  if (shared->forks <= forks_before + 1) {
    // Up to a second of waiting counts in advance, since finds come in bursts.
    double from = shared->next_checkpoint > began - 1 ? shared->next_checkpoint : began - 1;
    shared->next_checkpoint = from + FUZZING_PER_CHECKPOINT * (now() - began);
  }
  sigprocmask(SIG_SETMASK, &blocked, NULL);
}

// ---- What libFuzzer calls.

static void start(FILE *log) {
  mark = getenv("FUZZGATE_CHECKPOINT_MARK");
  answers = getenv("FUZZGATE_CHECKPOINT_ANSWERS");
  corpus = getenv("FUZZGATE_CHECKPOINT_CORPUS");
  if (!mark || !answers || !corpus) return;
  log_fd = fileno(log);
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) shared = NULL;
}

static void before_printing(FILE *log, const char *format, va_list arguments) {
  va_list values;
  va_copy(values, arguments);
  if (!seed && starts_with(format, "INFO: Seed: %u")) {
    seed = va_arg(values, unsigned);
    start(log);
  } else if (shared && !copies[0] && starts_with(format, "INFO: Loaded %z")) {
    note_copies_of_seed();
  } else if (shared && starts_with(format, "#%zd\t%s")) {
    size_t runs = va_arg(values, size_t);
    const char *event = va_arg(values, const char *);
    // A find that no checkpoint has is on the disk, and a later fuzzer reloads it.
    int is_find = starts_with(event, "NEW") || starts_with(event, "REDUCE");
    int has_loaded = starts_with(event, "INITED") || starts_with(event, "RELOAD");
    if (has_loaded || (is_find && now() >= shared->next_checkpoint)) take_checkpoint(runs);
  }
  va_end(values);
}

#if __GLIBC_PREREQ(2, 33)  // Before that, there is no `stat` to wrap.
// libFuzzer rereads a changed corpus once a second. By the clock of an old checkpoint that is due
// in every fork, so in between the folder is made to look unchanged.
int stat(const char *path, struct stat *status) {
  NEXT(stat);
  int result = next(path, status);
  if (result || !shared || !starts_with(path, corpus) || !starts_with(corpus, path)) return result;
  if (shared->checkpoint && now() < shared->next_reload) status->st_mtime = 1;
  else shared->next_reload = now() + 1;
  return 0;
}
#endif
