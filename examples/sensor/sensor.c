// A weather station's report: parses logged readings, and prints statistics and the dew point.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct Reading {
  long long seconds;
  double celsius, humidity;
} Reading;

static const char *const log_lines[] = {
    "1700000000 11.5 81", "1700003600 12.25 78", "1700007200 14.0 70",
    "1700010800 16.5 61", "1700014400 15.75 64",
};
enum { COUNT = sizeof log_lines / sizeof log_lines[0] };

// The Magnus formula.
static double dew_point(const Reading *reading) {
  double celsius = reading->celsius;
  double gamma = log(reading->humidity / 100) + 17.62 * celsius / (243.12 + celsius);
  return 243.12 * gamma / (17.62 - gamma);
}

static int by_temperature(const void *left, const void *right) {
  const Reading *a = left, *b = right;
  return (a->celsius > b->celsius) - (a->celsius < b->celsius);
}

int main(void) {
  Reading readings[COUNT];
  double sum = 0, squares = 0;
  for (int i = 0; i < COUNT; i++) {
    Reading *reading = &readings[i];
    char *rest;
    reading->seconds = strtoll(log_lines[i], &rest, 10);
    if (sscanf(rest, "%lf %lf", &reading->celsius, &reading->humidity) != 2) return 1;
    sum += reading->celsius;
    squares += reading->celsius * reading->celsius;
  }
  qsort(readings, COUNT, sizeof readings[0], by_temperature);

  const Reading *warmest = &readings[COUNT - 1];
  time_t seconds = (time_t)warmest->seconds;
  char when[32];
  strftime(when, sizeof when, "%a %d %b %H:%M", gmtime(&seconds));
  double mean = sum / COUNT;
  printf("  mean %.2f C, deviation %.2f C\n", mean, sqrt(squares / COUNT - mean * mean));
  printf("  warmest on %s, dew point %.1f C\n", when, dew_point(warmest));
  return 0;
}
