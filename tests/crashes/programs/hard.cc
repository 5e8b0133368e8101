// Bugs that are hard to group. An input is a bug's letter and a digit that varies how it shows.
// Each "=>" comment gives a bug's letter and its title. Build with -D_GLIBCXX_ASSERTIONS.
#include <algorithm>
#include <cassert>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

static volatile long sink;
static void *volatile kept;

namespace {
struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};
}  // namespace

namespace doc {

class Reader {
 public:
  explicit Reader(int v) : v_(v), cells_(3) {}

  // => a uncaught std::out_of_range in doc::Reader::row
  // => b uncaught std::out_of_range in doc::Reader::column
  int row() const { return cells_.at(3 + v_); }
  int column() const { return cells_.at(3 + v_); }

  // => c assertion `__n < this->size\(\)` failed in doc::Reader::operator\[\]
  // => d assertion `__n < this->size\(\)` failed in doc::Reader::last
  int operator[](int at) const { return cells_[at]; }
  int last() const { return cells_[cells_.size() + v_]; }

  // => e uncaught FormatError in doc::Reader::header
  // => f uncaught FormatError in doc::Reader::header
  void header(bool magic) {
    if (!magic) fail("no magic at " + std::to_string(v_));
    expect(v_ > 50,
           "too short");
  }

  // => g uncaught std::invalid_argument in doc::Reader::body
  // => h uncaught std::invalid_argument in doc::Reader::body
  void body(int length) {
    if (length > 50)
      throw std::invalid_argument(
          "length " + std::to_string(length));
    if (v_ < 50)
      throw std::invalid_argument(
          "count " + std::string(v_, 'x'));
  }

 private:
  [[noreturn]] void fail(const std::string &text) const { throw FormatError{text}; }

  void expect(bool holds, const char *text) const {
    if (!holds) {
      fail(text);
    }
  }

  int v_;
  std::vector<int> cells_;
};

// => i heap-buffer-overflow in doc::peek
template <typename T, int N>
T peek(int at) {
  auto items = std::make_unique<T[]>(N);
  return static_cast<volatile T *>(items.get())[N + at];
}

// => j assertion `sizeof\(T\) > 64` failed in doc::Box::open
template <typename T>
struct Box {
  std::string open(T) const {
    assert(sizeof(T) > 64);
    return "";
  }
};

// => k heap-buffer-overflow in doc::order::lambda
void order(int v) {
  std::vector<int> keys(4 + 9 * v, 4);
  int *ranks = new int[4]();
  std::sort(keys.begin(), keys.end(), [&](int a, int b) {
    return ranks[a] < b;
  });
  delete[] ranks;
}

// => l out-of-memory in doc::make_rows
// => m out-of-memory in doc::make_text
void make_rows(size_t count) {
  std::vector<long> rows;
  rows.resize(count);
  kept = rows.data();
}

void make_text(size_t count) {
  std::string text;
  text.resize(count);
  kept = &text[0];
}

// => n uncaught std::invalid_argument in doc::width
// => o uncaught std::(invalid_argument|out_of_range) in doc::height
int width(const std::string &text) { return std::stoi(text); }
int height(const std::string &text) { return std::stoi(text); }

// => p memory leak in doc::remember
void remember(int v) {
  kept = new std::vector<int>(1 + 9 * v);
  kept = nullptr;
}

// => q stack-overflow in doc::Tree::walk
struct Tree {
  void walk(int v) {
    std::string label(1 + 20 * v, 'x');
    if (sink >= 0) walk(v);
    kept = &label[0];
  }
};

// => r uncaught int in doc::scan
// => s uncaught int in doc::scan
void scan(int first, int second) {
  auto bail = [&](int code) { throw code; };
  if (first > 9) bail(first);
  sink = first;
  if (second > 9) bail(second);
}

// => t uncaught FormatError in doc::guarded
// => u uncaught FormatError in doc::guarded
void guarded(const std::function<int()> &step) {
  try {
    sink = step();
  } catch (const std::exception &error) {
    throw FormatError(error.what());
  }
}

// The message holds the input's own words, beside the cause's.
// => v uncaught FormatError in doc::setting
// => w uncaught FormatError in doc::setting
// => x uncaught FormatError in doc::setting
[[noreturn]] void reject(const std::string &why) { throw FormatError(why); }
void setting(int bug, const std::string &key) {
  try {
    if (bug == 'v') sink = key.substr(20).size();
    if (bug == 'w') throw std::runtime_error("no such key: " + key);
    if (bug == 'x') throw std::runtime_error(key + " is read-only");
  } catch (const std::exception &error) {
    reject("in " + key + ": " + error.what());
  }
}

// => z uncaught FormatError in doc::transaction
// => A uncaught FormatError in doc::transaction
void transaction(bool exists, const std::string &table) {
  try {
    reject(exists ? "locked table " + table : "missing table " + table);
  } catch (...) {
    sink = 0;
    throw;
  }
}

// => y uncaught FormatError in doc::colour
void colour(const std::string &name) {
  try {
    sink = std::stoi(name);
  } catch (const std::exception &) {
    throw FormatError("unknown colour " + name);
  }
}

// => B heap-buffer-overflow in doc::first_cell::lambda
// => C heap-buffer-overflow in doc::last_cell::lambda
static void first_cell(const std::vector<int> &keys, int *cells) {
  std::for_each(keys.begin(), keys.end(), [&](auto key) {
    sink = cells[key];
  });
}

static void last_cell(const std::vector<int> &keys, int *cells) {
  std::for_each(keys.begin(), keys.end(), [&](auto key) {
    sink = cells[key];
  });
}

}  // namespace doc

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 2) return 0;
  int bug = data[0], v = data[1] - '0';
  doc::Reader reader(v);
  switch (bug) {
    case 'a': sink = reader.row(); break;
    case 'b': sink = reader.column(); break;
    case 'c': sink = reader[3 + v]; break;
    case 'd': sink = reader.last(); break;
    case 'e': case 'f': reader.header(bug == 'f'); break;
    case 'g': case 'h': reader.body(bug == 'g' ? 51 + v : v); break;
    case 'i': sink = v & 1 ? doc::peek<char, 8>(v) : doc::peek<int, 4>(v); break;
    case 'j': v & 1 ? doc::Box<int>().open(1) : doc::Box<std::vector<int>>().open({}); break;
    case 'k': doc::order(v); break;
    case 'l': doc::make_rows(1ul << (v & 1 ? 44 + 6 * v : 24)); break;
    case 'm': doc::make_text(1ul << (v & 1 ? 44 : 27)); break;
    case 'n': sink = doc::width(std::string(v, 'w')); break;
    case 'o': sink = doc::height(std::string(20, v & 1 ? 'h' : '9')); break;
    case 'p': doc::remember(v); break;
    case 'q': doc::Tree().walk(v); break;
    case 't': doc::guarded([&] { return reader.row(); }); break;
    case 'u': doc::guarded([&] { return doc::width(std::string(v, 'w')); }); break;
    case 'v': case 'w': case 'x': doc::setting(bug, std::string(v, 'k')); break;
    case 'y': doc::colour(std::string(v, 'z')); break;
    case 'z': case 'A': doc::transaction(bug == 'z', std::string(v, 'q')); break;
    case 'B': doc::first_cell({1 + v}, new int[1]); break;
    case 'C': doc::last_cell({1 + v}, new int[1]); break;
    case 'r': case 's': doc::scan(bug == 'r' ? 10 + v : v, 10 + v); break;
  }
  return 0;
}
