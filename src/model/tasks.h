// Runs part of a link on several threads.
#pragma once

#include "model/link.h"

// `link` is a copy with an arena of its own, whose memory lasts. A task may warn, but not fail.
typedef void LinkTask(Link *link, void *context, size_t index);

// Warnings come out in the order of the indexes. `useful` is as for threads_for.
void link_run_tasks(Link *link, size_t useful, size_t count, LinkTask *task, void *context);
