// Response files are quoted as GCC writes them: either kind of quote groups, and a backslash
// escapes the next character, also within quotes.
#include "driver/response.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"

typedef struct Expansion {
  Arena *arena;
  Diag *diag;
  TextList words, *files;
} Expansion;

static void add_word(Expansion *expansion, const char *word, unsigned depth);

// Unquotes the word in place and returns what follows it, or NULL if a quote is left open.
static char *cut_word(char *word) {
  char *in = word, *out = word, quote = 0;
  for (; *in && (quote || !isspace((uint8_t)*in)); in++) {
    if (*in == '\\' && in[1]) *out++ = *++in;
    else if (*in == quote) quote = 0;
    else if (!quote && (*in == '"' || *in == '\'')) quote = *in;
    else *out++ = *in;
  }
  char *rest = *in ? in + 1 : in;
  *out = 0;
  return quote ? NULL : rest;
}

static void add_file(Expansion *expansion, const char *path, unsigned depth) {
  Diag *diag = expansion->diag;
  if (depth > MAX_RESPONSE_DEPTH)
    diag_fatal(diag, "%s: response files are nested more than %d deep", path, MAX_RESPONSE_DEPTH);
  if (expansion->files->count == MAX_RESPONSE_FILES)
    diag_fatal(diag, "%s: more than %d response files were read", path, MAX_RESPONSE_FILES);
  VEC_PUSH(expansion->arena, *expansion->files, path);
  Bytes bytes;
  if (!file_read(expansion->arena, path, &bytes))
    diag_fatal(diag, "cannot read response file %s: %s", path, strerror(errno));
  if (!bytes.size) return;
  if (memchr(bytes.data, 0, bytes.size))
    diag_fatal(diag,
               "%s: not a response file: it holds NUL bytes (if it is UTF-16, save it as UTF-8)",
               path);
  char *text = arena_text(expansion->arena, (const char *)bytes.data, bytes.size);
  if (!strncmp(text, "\xef\xbb\xbf", 3)) text += 3;
  for (;;) {
    while (isspace((uint8_t)*text)) text++;
    if (!*text) return;
    char *word = text;
    text = cut_word(word);
    if (!text) diag_fatal(diag, "%s: the quote in '%.40s' is never closed", path, word);
    add_word(expansion, word, depth);
  }
}

static void add_word(Expansion *expansion, const char *word, unsigned depth) {
  // The name of an input may start with @ too.
  if (word[0] == '@' && (file_exists(word + 1) || !file_exists(word)))
    add_file(expansion, word + 1, depth + 1);
  else VEC_PUSH(expansion->arena, expansion->words, word);
}

TextList expand_response_files(Arena *arena, Diag *diag, int argc, char **argv, TextList *files) {
  Expansion expansion = {.arena = arena, .diag = diag, .files = files};
  for (int i = 1; i < argc; i++) add_word(&expansion, argv[i], 0);
  return expansion.words;
}
