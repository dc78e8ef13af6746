// Reads the inputs' bytes, and notes each file that was read.
#include <errno.h>

#include "base/file.h"
#include "base/parallel.h"
#include "input/loader.h"

Bytes read_input(Link *link, const char *path) {
  Bytes bytes;
  if (!file_read(link->arena, path, &bytes))
    diag_fatal(link->diag, "cannot open %s: %s", path, strerror(errno));
  VEC_PUSH(link->arena, link->files_read, path);
  return bytes;
}

static void read_ahead(Loader *loader) {
  enum { FILES_FOR_A_THREAD = 50 };
  Link *link = loader->link;
  TextList paths = {0};
  FOR_EACH (const Statement *statement, link->script.statements)
    if (statement->kind == STATEMENT_INPUT && !statement->place.source &&
        !statement->input.is_library && !statement->input.path)
      VEC_PUSH(link->arena, paths, statement->input.name);
  size_t threads = threads_for(link->options.threads, paths.count / FILES_FOR_A_THREAD);
  if (threads < 2) return;
  Bytes *contents = NEW_ARRAY(link->arena, Bytes, paths.count);
  files_read_ahead(link->arena, threads, paths.items, paths.count, contents);
  for (size_t i = 0; i < paths.count; i++)
    *map_slot(link->arena, &loader->read_ahead, text_key(paths.items[i])) = &contents[i];
}

Bytes read_listed_input(Loader *loader, const char *path) {
  Link *link = loader->link;
  // An incremental link may have no need for most of the files.
  if (!loader->has_read_ahead && !link->hooks.take_input) read_ahead(loader);
  loader->has_read_ahead = true;
  const Bytes *bytes = map_get(&loader->read_ahead, text_key(path));
  if (!bytes || !bytes->data) return read_input(link, path);
  VEC_PUSH(link->arena, link->files_read, path);
  return *bytes;
}
