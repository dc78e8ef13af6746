// A navigation receiver's chores, which draw on much of the C library.
#include <ctype.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
  char name[12];
  double latitude, longitude, distance;
} Waypoint;

static const char *const SENTENCES[] = {"oslo,59.91,10.75", "quito,-0.18,-78.47", "broken",
                                        "perth,-31.95,115.86", "accra,5.60,-0.19"};
enum { SENTENCE_COUNT = sizeof SENTENCES / sizeof *SENTENCES };
static jmp_buf bad_sentence;

static double radians(double degrees) { return degrees * atan(1) / 45; }

static Waypoint parse(const char *sentence) {
  Waypoint point;
  int used = 0;
  if (sscanf(sentence, "%11[a-z],%n", point.name, &used) != 1 || !used) longjmp(bad_sentence, 1);
  char *rest;
  point.name[0] = (char)toupper(point.name[0]);
  point.latitude = radians(strtod(sentence + used, &rest));
  point.longitude = radians(strtod(strchr(rest, ',') + 1, NULL));
  double half = pow(sin(point.latitude / 2), 2.0 + (used > 99)) +
                cos(point.latitude) * (1 - cos(point.longitude)) / 2;
  point.distance = 12742 * atan2(sqrt(half), sqrt(1 - half));
  return point;
}

static int nearer(const void *left, const void *right) {
  double difference = ((const Waypoint *)left)->distance - ((const Waypoint *)right)->distance;
  return (difference > 0) - (difference < 0);
}

int main(void) {
  static Waypoint *points;
  static size_t count, next;
  if (setjmp(bad_sentence)) printf("sentence %u is bad\n", (unsigned)next);
  while (next < SENTENCE_COUNT) {
    Waypoint point = parse(SENTENCES[next++]);
    points = realloc(points, (count + 1) * sizeof point);
    points[count++] = point;
  }
  qsort(points, count, sizeof *points, nearer);
  for (size_t i = 0; i < count; i++) {
    char arrival[32];
    time_t seconds = (time_t)strtoul("2f000000", NULL, 16) + lround(points[i].distance * 4.5);
    strftime(arrival, sizeof arrival, "%a %d %b %H:%M", gmtime(&seconds));
    printf("%-8s %8.1f km  loss %.2f dB  fade %.3e  %s\n", points[i].name, points[i].distance,
           20 * log10(points[i].distance), exp(-fmod(points[i].distance, 7)), arrival);
  }
  free(points);
  return 0;
}
