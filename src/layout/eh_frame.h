// The run-time unwind tables, .eh_frame and .eh_frame_hdr.
#pragma once

#include "model/link.h"

// Ties what each FDE refers to, its LSDA and personality routine, to the life of its code.
void eh_frame_before_gc(Link *link);
// Sections are matched, folded and rewritten. Drops the records that nothing needs.
void eh_frame_before_layout(Link *link);
