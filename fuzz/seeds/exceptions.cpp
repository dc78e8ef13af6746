// Groups, unwind tables and thread-local data.
struct Guard {
  virtual ~Guard();
};
void work(int);
thread_local int depth = 1;

template <int N> __attribute__((noinline)) int attempt() {
  Guard guard;
  try {
    work(depth++);
  } catch (int code) {
    return code + N;
  }
  return 0;
}

extern "C" int _start() { return attempt<1>() + attempt<2>(); }
