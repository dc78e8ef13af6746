#include <fnmatch.h>

#include "base/text.h"
#include "unit.h"

// Writes the number in the digits of an alphabet, so that counting gives every short word.
static void spell(char *word, size_t number, const char *alphabet) {
  for (; number; number = (number - 1) / strlen(alphabet))
    *word++ = alphabet[(number - 1) % strlen(alphabet)];
  *word = 0;
}

TEST(every_short_pattern_agrees_with_fnmatch) {
  char pattern[8], text[8];
  for (size_t p = 0; p < 9331; p++) {
    spell(pattern, p, "ab*?[]");
    for (size_t t = 0; t < 63; t++) {
      spell(text, t, "ab");
      if (glob_matches(pattern, text) != !fnmatch(pattern, text, 0))
        fail_msg("%s against %s", pattern, text);
    }
  }
}

int main(void) {
  const struct CMUnitTest globs[] = {cmocka_unit_test(every_short_pattern_agrees_with_fnmatch)};
  return cmocka_run_group_tests(globs, NULL, NULL);
}
