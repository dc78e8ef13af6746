// Functions with much in common, so that -Oz shares their starts, middles and ends.
#define APART __attribute__((noinline))

volatile int a, b, c, d, e, finished;

APART int leaf(int x) {
  e = x;
  return e + 1;
}

static inline __attribute__((always_inline)) int inlined(int x) {
  int doubled = x * 2;
  d = leaf(doubled);
  return d + doubled;
}

APART int first(int x, int y) {
  int sum = x + y;
  a = b + 3;
  c = a ^ d;
  b = c - a;
  sum += leaf(sum);
  e = 11;
  d = a | b;
  c = d + e;
  a = c & b;
  sum += leaf(y);
  b = sum;
  c = a + b;
  return c + x;
}

APART int second(int x, int y) {
  int sum = x + y;
  a = b + 3;
  c = a ^ d;
  b = c - a;
  sum += inlined(sum);
  e = 12;
  d = a | b;
  c = d + e;
  a = c & b;
  sum -= leaf(y + 1);
  b = sum;
  c = a + b;
  return c + x;
}

APART int third(int x, int y) {
  int sum = x + y;
  a = b + 3;
  c = a ^ d;
  b = c - a;
  sum ^= first(sum, y);
  e = 13;
  d = a | b;
  c = d + e;
  a = c & b;
  sum ^= second(y, 2);
  b = sum;
  c = a + b;
  return c + x;
}

APART void done(void) { e = finished; }

int main(void) {
  a = third(b + 5, c + 7);
  finished = 1;
  done();
  return e - 1;
}
