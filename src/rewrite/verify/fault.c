// Says what --verify found.
#include <inttypes.h>

#include "rewrite/verify/listing.h"

static void report(const Verifier *verifier, const Section *section, uint64_t offset,
                   const char *problem, const char *where) {
  Link *link = verifier->link;
  diag_error(link->diag,
             "--verify: %s\n  at %s\n  %sthis is a fault in Whittle, which --no-rewrite avoids",
             problem, link_describe_place(link, section, offset), where);
}

void report_at(const Verifier *verifier, const Section *section, uint64_t offset,
               const char *problem) {
  report(verifier, section, offset, problem, "");
}

void report_fault(const Verifier *verifier, Fault fault) {
  if (!fault.problem) return;
  const char *where =
      fault.has_address
          ? arena_format(verifier->link->arena, "near 0x%" PRIx64 " in the image; ", fault.address)
          : "";
  report(verifier, verifier->routines[fault.at->routine].section, fault.at->offset, fault.problem,
         where);
}
