/* Bugs that are hard to group. An input is a bug's letter and a digit that varies how it shows.
 * Each "=>" comment gives a bug's letter and its title. */
#include <assert.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "third_party/tinyz/tinyz.h"

#define CHECK(condition) do { if (!(condition)) die("check: %s", #condition); } while (0)

static volatile long sink;
static void *volatile kept;
static volatile int verbose;

__attribute__((noreturn)) static void die(const char *fmt, ...) {
  va_list arguments;
  va_start(arguments, fmt);
  if (!verbose)
    vfprintf(stderr, fmt, arguments);
  va_end(arguments);
  abort();
}

static void require(int ok, const char *what) {
  if (ok) return;
  die("%s\n", what);
}

static void hold(int invariant) { assert(invariant); }

static void *xmalloc(size_t size) {
  void *block = malloc(size);
  if (!block)
    die("out of memory");
  return block;
}

static char *copy_of(const char *text) {
  char *copy = xmalloc(strlen(text) + 1);
  strcpy(copy, text);
  return copy;
}

/* => a abort in read_magic
 * => b abort in read_magic
 * => c abort in read_sizes
 * => d abort in read_sizes */
static void read_magic(int bug, int v) {
  if (bug == 'a')
    die("bad magic %d\n", v);
  if (bug == 'b')
    die("bad magic %d\n", v);
  sink = v;
}

static void read_sizes(int width, int height) {
  require(width < 100, "width");
  sink = width;
  require(height < 100, "height");
}

/* => e abort in read_flags
 * => f abort in read_flags */
static void read_flags(int low, int high) {
  CHECK(low < 8);
  sink = low;
  CHECK(high < 8);
}

/* => g abort in read_trailer
 * => h abort in read_trailer */
static void read_trailer(int length, int sum) {
  if (length > 50) {
    abort();
  }
  sink = length;
  if (sum > 50) {
    abort();
  }
}

/* => i assertion `invariant` failed in balance
 * => j assertion `invariant` failed in balance */
static void balance(int left, int right) {
  hold(left < 20);
  sink = left;
  hold(right < 20);
}

/* => k out-of-memory in load_rows
 * => l out-of-memory in load_names */
static void load_rows(size_t count) { kept = xmalloc(count * 8); sink = 1; }
static void load_names(size_t count) { kept = xmalloc(count * 8); sink = 2; }

/* => m memory leak in set_title
 * => n memory leak in set_author */
static void set_title(const char *text) { kept = copy_of(text); kept = NULL; }
static void set_author(const char *text) { kept = copy_of(text); kept = NULL; sink = 3; }

/* One index, which lands beside the block or far from anything.
 * => o (heap-buffer-overflow|SEGV|wild-access) in pick */
static void pick(long at) {
  volatile char *table = calloc(16, 1);
  sink = table[at];
  free((void *)table);
}

/* These test their parameter, but the bug is theirs, whoever calls.
 * => p assertion `version < 10` failed in check_version
 * => q abort in parse_depth
 * => r assertion `name` failed in add_name */
static void check_version(int version) { assert(version < 10); }

static void parse_depth(int depth) {
  if (depth > 30) die("too deep: %d\n", depth);
}

static void add_name(const char *name) {
  assert(name);
  sink = strlen(name);
}

/* => s heap-buffer-overflow in tinyz_byte
 * => t heap-buffer-overflow in tinyz_byte
 * => u heap-buffer-overflow in tinyz_clear */
static void unpack_head(int v) { sink = tinyz_unpack(kept = calloc(4, 1), 4 + v, 0); }
static void unpack_body(int v, int clear) {
  sink = tinyz_unpack(kept = calloc(4, 1), 4 + v, clear);
}

/* One missing depth limit, whichever mix of arrays and objects runs into it.
 * => v stack-overflow in value
 * => w stack-overflow in skip_comment */
static void value(unsigned path, unsigned depth);
static void array(unsigned path, unsigned depth) { value(path, depth + 1); sink++; }
static void object(unsigned path, unsigned depth) { value(path, depth + 1); sink--; }
static void value(unsigned path, unsigned depth) {
  char text[32];
  if (verbose) return;
  if (path == 3) snprintf(text, sizeof text, "%u", depth);
  if (path >> (depth & 1) & 1)
    array(path, depth);
  else
    object(path, depth);
}

static void skip_comment(int v) {
  if (verbose) return;
  if (v & 1) skip_comment(v);
  else skip_comment(v + 2);
  sink += v;
}

/* => x heap-buffer-overflow in measure
 * => y heap-buffer-overflow in show
 * => z double-free in release */
static char *unterminated(int v) { return memset(kept = malloc(4 + v), 'x', 4 + v); }
static void measure(int v) { sink = strlen(unterminated(v)); }
static void show(int v) { char text[64]; sink = snprintf(text, 64, "<%s>", unterminated(v)); }
static void release(int v) {
  kept = malloc(1 + v);
  free(kept);
  free(kept);
}

/* One line, two different mistakes.
 * => A heap-use-after-free in first_byte
 * => B heap-buffer-overflow in first_byte */
static void first_byte(volatile char *block) { sink = *block; }

/* One path leaks both blocks, and the input decides which is larger.
 * => C memory leak in open_pair */
static void open_pair(int v) {
  kept = malloc(10 + 20 * v);
  kept = malloc(40);
  kept = NULL;
}

/* => D unexpected exit in give_up
 * => E invalid-shift-(base|exponent) in widen
 * => F integer-divide-by-zero in average */
static void give_up(int v) { if (v < 10) exit(v); }
static void widen(int by) { sink = 0x7fff << by; }
static void average(int count) { sink = 100 / count; }

/* An accessor cannot know the size, so each of its callers lacks a check of its own.
 * => H heap-buffer-overflow in read_width
 * => I heap-buffer-overflow in read_height */
static int word_at(const volatile char *bytes) {
  return bytes[0] << 8 | bytes[1];
}

static void read_width(int v) { sink = word_at((char *)(kept = calloc(v, 1)) + v - 1); }
static void read_height(int v) { sink = word_at((char *)(kept = calloc(v, 1)) + v - 1) + 1; }

/* => J heap-buffer-overflow in read_number */
static void read_number(int v) { sink = strtol(memset(kept = malloc(v), '1', v), NULL, 10); }

static void run(int bug, int v) {
  switch (bug) {
    case 'a': case 'b': read_magic(bug, v); break;
    case 'c': case 'd': read_sizes(bug == 'c' ? 100 + v : v, 100 + v); break;
    case 'e': case 'f': read_flags(bug == 'e' ? 8 + v : v & 7, 8 + v); break;
    case 'g': case 'h': read_trailer(bug == 'g' ? 51 + v : v, 51 + v); break;
    case 'i': case 'j': balance(bug == 'i' ? 20 + v : v, 20 + v); break;
    case 'k': load_rows(1ul << (v & 1 ? 44 : 24)); break;
    case 'l': load_names(1ul << (v & 1 ? 44 : 24)); break;
    case 'm': set_title(&"a title"[v]); break;
    case 'n': set_author(&"an author"[v]); break;
    case 'o': pick(v & 1 ? 1l << 40 : 16 + v); break;
    case 'p':
      if (v & 1) check_version(10 + v);
      else check_version(20 * v + 20);
      break;
    case 'q':
      if (v & 1) parse_depth(31 + v);
      else parse_depth(40 * v + 40);
      break;
    case 'r':
      if (v & 1) add_name(kept);
      else add_name(verbose ? "name" : NULL);
      break;
    case 's': unpack_head(v); break;
    case 't': case 'u': unpack_body(v, bug == 'u'); break;
    case 'v': value(v, 0); break;
    case 'w': skip_comment(v); break;
    case 'x': measure(v); break;
    case 'y': show(v); break;
    case 'z': release(v); break;
    case 'A': free(kept = malloc(8)); first_byte((char *)kept + v); break;
    case 'B': first_byte((char *)(kept = malloc(8)) + 8 + v); break;
    case 'C': open_pair(v); break;
    case 'D': give_up(v); break;
    case 'E': widen(20 + 10 * v); break;
    case 'F': average(verbose); break;
    case 'H': read_width(v); break;
    case 'I': read_height(v); break;
    case 'J': read_number(v); break;
  }
}

static void run_deeper(int bug, int v, int depth) {
  if (depth) run_deeper(bug, v, depth - 1);
  else run(bug, v);
  sink = depth;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 2) return 0;
  fputs("note: script:1:2: runtime error: only the program's own noise\n", stderr);
  /* => G abort in LLVMFuzzerTestOneInput */
  if (data[0] == 'G') abort();
  run_deeper(data[0], data[1] - '0', data[1] - '0');
  return 0;
}
