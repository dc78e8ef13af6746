#include "driver/passes.h"

#include <errno.h>

#include "base/file.h"
#include "debug/debug.h"
#include "driver/arguments.h"
#include "driver/relink.h"
#include "driver/sizes.h"
#include "driver/targets.h"
#include "input/load.h"
#include "layout/eh_frame.h"
#include "layout/layout.h"
#include "layout/references.h"
#include "output/build_id.h"
#include "output/flat.h"
#include "output/image.h"
#include "output/relocatable.h"
#include "output/reports.h"
#include "report/report.h"
#include "rewrite/rewrite.h"

const char *output_path(const Link *link) {
  if (link->options.output) return link->options.output;
  return link->script.output_name ? link->script.output_name : "a.out";
}

static bool output_is_an_input(const Link *link) {
  const char *output = output_path(link);
  if (!file_exists(output)) return false;
  FOR_EACH (const Statement *statement, link->script.statements)
    if (statement->kind == STATEMENT_INPUT && !statement->input.is_library &&
        files_are_same(output, statement->input.name))
      return true;
  FOR_EACH (const char *path, link->files_read)
    if (files_are_same(output, path)) return true;
  FOR_EACH (const char *path, link->script.files_read)
    if (files_are_same(output, path)) return true;
  return false;
}

static void run_hook(Link *link, void (*hook)(Link *)) {
  if (hook) hook(link);
}

// For errors that leave an image wrong, but possible to write.
static void stop_unless_forced(Link *link) {
  if (link->options.keep_output_on_error) link->diag->errors = 0;
  diag_stop_on_errors(link->diag);
}

static void write_output_file(Link *link, Bytes elf) {
  Bytes converted = convert_image(link, elf, output_path(link));
  if (!file_write(link->arena, output_path(link), converted, !link->options.relocatable))
    diag_fatal(link->diag, "cannot write %s: %s", output_path(link), strerror(errno));
}

static void write_image(Link *link) {
  build_segments(link);
  Buffer image = build_image(link);
  if (!link->diag->errors) rewrite_verify(link->program, buffer_bytes(&image));
  stop_unless_forced(link);
  build_id_fill(link, link->build_id, image.data, image.size);
  Bytes elf = buffer_bytes(&image);
  write_output_file(link, link->hooks.finish_image ? link->hooks.finish_image(link, elf) : elf);
}

static void link_object(Link *link) {
  link->target->after_load(link);
  Bytes object = link_relocatable(link);
  write_layout_reports(link, output_path(link));
  write_output_file(link, object);
}

void arrange_image(Link *link) {
  const Target *target = link->target;
  target->after_load(link);
  link->build_id = build_id_add(link);
  eh_frame_before_gc(link);
  debug_before_gc(link);

  build_items(link);
  match_sections(link);
  bind_script_symbols(link);
  collect_garbage(link);
  check_undefined(link);
  place_sections(link);
  check_references(link);
  if (link->diag->errors) print_why_live(link); // it shows who needs an undefined symbol
  stop_unless_forced(link);
  link->program = rewrite_start(link);
  print_why_live(link);
  merge_constants(link);
  rewrite_code(link->program);

  eh_frame_before_layout(link);
  run_hook(link, target->before_layout);
  run_hook(link, link->hooks.lay_out ? link->hooks.lay_out : lay_out);
  check_layout(link);
  run_hook(link, target->after_layout);
  rewrite_name_bodies(link->program);
}

static void link_image(Link *link) {
  SizeStudy study = plan_size_study(link);
  arrange_image(link);
  debug_follow_edits(link);
  FOR_EACH (Section *section, link->sections) section_sort_edits(section);
  assign_addresses(link);
  write_layout_reports(link, output_path(link));
  report_sizes(link, &study);
  stop_unless_forced(link);

  write_image(link);
  run_hook(link, link->target->after_write);
}

void load_link(Link *link) {
  link->target = target_for_emulation(link);
  load_inputs(link, target_for_object);
  if (output_is_an_input(link))
    diag_fatal(link->diag, "the output %s is also an input", output_path(link));
}

void run_passes(Link *link) {
  check_report_options(link);
  load_link(link);
  if (!link->files_read.count) return; // --verbose has printed the default script
  print_why_extract(link);
  if (link->options.relocatable) link_object(link);
  else link_image(link);
  write_dependency_file(link, output_path(link));
}

int run_linker(Arena *arena, FILE *messages, int argc, char **argv) {
  jmp_buf escape;
  Link *link = NEW(arena, Link);
  link->arena = arena;
  link->argc = argc;
  link->argv = argv;
  link->diag = NEW(arena, Diag);
  *link->diag = (Diag){.stream = messages, .escape = &escape};
  if (!setjmp(escape) && parse_arguments(link, argc, argv)) link_or_update(link);
  if (!link->diag->errors) return 0;
  if (link->options.incremental || link->options.print_incremental) return 1;
  // An image from an earlier link must not pass for this one's.
  if ((link->options.output || link->files_read.count) && !output_is_an_input(link))
    file_remove(output_path(link));
  return 1;
}
