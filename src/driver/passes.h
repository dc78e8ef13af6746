// The passes from the arguments to a checked layout. A trial link repeats them, so none of them
// writes a file.
#pragma once

#include "model/link.h"

void load_link(Link *link);
void arrange_image(Link *link);
// Stops for errors that leave an image wrong but possible to write, unless --noinhibit-exec is
// given.
void stop_unless_forced(Link *link);
