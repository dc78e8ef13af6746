#include "base/spelling.h"

#include <ctype.h>
#include <string.h>

// A longer name may have two slips. In a very short one, only the case may be wrong.
enum { LENGTH_FOR_ONE_SLIP = 4, LENGTH_FOR_TWO_SLIPS = 9 };

static bool same_letter(char a, char b) {
  return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// A slip is a character that is missing, extra, wrong, or swapped with the next.
static bool within_slips(const char *a, const char *b, unsigned slips) {
  for (; *a && same_letter(*a, *b); a++) b++;
  if (!*a && !*b) return true;
  if (!slips--) return false;
  if (*a && within_slips(a + 1, b, slips)) return true;
  if (*b && within_slips(a, b + 1, slips)) return true;
  if (!*a || !*b) return false;
  return within_slips(a + 1, b + 1, slips) ||
         (same_letter(a[0], b[1]) && same_letter(a[1], b[0]) && within_slips(a + 2, b + 2, slips));
}

bool near_miss_offer(NearMiss *miss, const char *candidate) {
  size_t length = strlen(miss->typed);
  unsigned limit = 1 + (length >= LENGTH_FOR_ONE_SLIP) + (length >= LENGTH_FOR_TWO_SLIPS);
  if (miss->best) limit = miss->distance;
  for (unsigned slips = 0; slips < limit; slips++) {
    if (!within_slips(miss->typed, candidate, slips)) continue;
    miss->best = candidate;
    miss->distance = slips;
    return true;
  }
  return false;
}
