// Text about a link, in GNU ld's formats, since people's tools parse them.
#pragma once

#include "base/buffer.h"
#include "model/link.h"

// -Map, --cref and --print-memory-usage. Call it once the layout is final, even if that has errors:
// the map is how one finds out why a region overflows.
void write_layout_reports(Link *link, const char *output_path);
// --dependency-file
void write_dependency_file(Link *link, const char *output_path);

// Whether the path leads to an object, archive, script or response file that the link has opened.
bool link_has_read(const Link *link, const char *path);
// "-" is standard output. A failure is an error of the link.
void write_report(Link *link, const char *path, const Buffer *text);
void put_map(Link *link, Buffer *out, const char *output_path);
