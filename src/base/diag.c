#include "base/diag.h"

enum { MAX_ERRORS_SHOWN = 50 };

static void print(Diag *diag, const char *level, const char *format, va_list arguments) {
  fprintf(diag->stream, "ld.whittle: %s: ", level);
  vfprintf(diag->stream, format, arguments);
  fputc('\n', diag->stream);
}

#define PRINT(diag, level, format)                                                                 \
  do {                                                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    print(diag, level, format, arguments);                                                         \
    va_end(arguments);                                                                             \
  } while (0)

void diag_error(Diag *diag, const char *format, ...) {
  if (++diag->errors <= MAX_ERRORS_SHOWN) PRINT(diag, "error", format);
  if (diag->errors == MAX_ERRORS_SHOWN + 1) diag_note(diag, "further errors are not shown");
}

void diag_fatal(Diag *diag, const char *format, ...) {
  diag->errors++;
  PRINT(diag, "error", format);
  longjmp(*diag->escape, 1);
}

void diag_warning(Diag *diag, const char *format, ...) {
  if (diag->no_warnings) return;
  diag->warnings++;
  diag->errors += diag->fatal_warnings;
  PRINT(diag, diag->fatal_warnings ? "error (--fatal-warnings)" : "warning", format);
}

void diag_note(Diag *diag, const char *format, ...) { PRINT(diag, "note", format); }

void diag_stop_on_errors(Diag *diag) {
  if (diag->errors) longjmp(*diag->escape, 1);
}
