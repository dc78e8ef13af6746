#include "driver/relink.h"

#include "driver/passes.h"

void link_or_update(Link *link) {
  if (link->options.incremental || link->options.print_incremental)
    diag_fatal(link->diag, "incremental links are not available yet");
  run_passes(link);
}
