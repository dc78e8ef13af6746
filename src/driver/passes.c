#include "driver/passes.h"

#include <errno.h>

#include "base/file.h"
#include "base/mapping.h"
#include "base/parallel.h"
#include "base/process.h"
#include "debug/debug.h"
#include "driver/arguments.h"
#include "driver/budgets.h"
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
  FOR_EACH (const Statement *statement, link->script.statements)
    if (statement->kind == STATEMENT_INPUT && !statement->input.is_library &&
        files_are_same(output_path(link), statement->input.name))
      return true;
  return link_has_read(link, output_path(link));
}

// A link that fails while it loads has not met all its inputs. But an image is none of them.
static bool output_may_be_unread_input(const Link *link) {
  if (link->is_loaded || link->options.relocatable || link->options.output_format) return false;
  Bytes bytes;
  ElfFile file;
  return !file_can_be_reread(output_path(link)) ||
         !file_read(link->arena, output_path(link), &bytes) || elf_open(bytes, &file) ||
         file.header.type != ET_EXEC;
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
  const char *changed = mapping_changed();
  if (changed) diag_fatal(link->diag, "%s changed during the link", changed);
  if (fflush(stdout) || ferror(stdout))
    diag_fatal(link->diag, "cannot write to standard output: %s", strerror(errno));
  if (!file_write(link->arena, output_path(link), converted, !link->options.relocatable))
    diag_fatal(link->diag, "cannot write %s: %s", output_path(link), strerror(errno));
}

static void write_image(Link *link) {
  build_segments(link);
  check_segments(link);
  Buffer image = build_image(link);
  stats_end_pass(link->stats, "build the image");
  if (!link->diag->errors) rewrite_verify(link->program, buffer_bytes(&image));
  if (link->options.verify) stats_end_pass(link->stats, "verify");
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

// Each section has its output section by now, and these passes decide its size and address.
static void size_and_lay_out(Link *link) {
  const Target *target = link->target;
  link->program = rewrite_start(link);
  print_why_live(link);
  merge_constants(link);
  stats_end_pass(link->stats, "merge constants");
  rewrite_code(link->program);

  eh_frame_before_layout(link);
  run_hook(link, target->before_layout);
  run_hook(link, link->hooks.lay_out ? link->hooks.lay_out : lay_out);
  check_layout(link);
  run_hook(link, target->after_layout);
  rewrite_name_bodies(link->program);
  stats_end_pass(link->stats, "lay out");
}

void arrange_image(Link *link) {
  link->target->after_load(link);
  link->build_id = build_id_add(link);
  eh_frame_before_gc(link);
  debug_before_gc(link);
  stats_end_pass(link->stats, "attributes, unwind tables");

  build_items(link);
  match_sections(link);
  bind_script_symbols(link);
  stats_end_pass(link->stats, "match to the script");
  collect_garbage(link);
  stats_end_pass(link->stats, "collect garbage");
  place_sections(link);
  check_undefined(link);
  check_references(link);
  if (link->diag->errors) print_why_live(link); // it shows who needs an undefined symbol
  stop_unless_forced(link);
  spread_over_regions(link, size_and_lay_out);
  stats_end_pass(link->stats, "place sections");
  size_and_lay_out(link);
}

static void link_image(Link *link) {
  SizeStudy study = plan_size_study(link);
  arrange_image(link);
  debug_follow_edits(link);
  reassign_unallocated(link);
  stats_end_pass(link->stats, "update debug information");
  write_layout_reports(link, output_path(link));
  report_sizes(link, &study);
  stats_end_pass(link->stats, "report");
  stop_unless_forced(link);

  write_image(link);
  run_hook(link, link->target->after_write);
}

void load_link(Link *link) {
  link->target = target_for_emulation(link);
  load_inputs(link, target_for_object);
  check_choice_of_target(link);
  if (link_has_read(link, output_path(link)))
    diag_fatal(link->diag, "the output %s is also an input", output_path(link));
  stats_end_pass(link->stats, "load");
  link->is_loaded = true;
}

void run_passes(Link *link) {
  check_report_options(link);
  rewrite_check_options(link);
  load_link(link);
  if (!link->files_read.count) return; // --verbose has printed the default script
  print_why_extract(link);
  if (link->options.relocatable) link_object(link);
  else link_image(link);
  write_dependency_file(link, output_path(link));
}

static void print_stats(Link *link) {
  const char *path = link->options.stats_file;
  if (!link->stats) return;
  Buffer text = {.arena = link->arena};
  stats_put(link->stats, &text);
  if (path) write_report(link, path, &text);
  else fputs(buffer_text(&text), link->diag->stream);
}

int run_linker(Arena *arena, FILE *messages, int argc, char **argv) {
  jmp_buf escape;
  Link *link = NEW(arena, Link);
  link->arena = arena;
  link->argc = argc;
  link->argv = argv;
  link->diag = NEW(arena, Diag);
  *link->diag = (Diag){.stream = messages, .escape = &escape};
  if (!setjmp(escape) && parse_arguments(link, argc, argv)) {
    if (link->options.stats) link->stats = stats_start(arena);
    link_or_update(link);
    stats_end_pass(link->stats, "write");
    print_stats(link);
  }
  if (!link->diag->errors) return 0;
  if (link->options.lost_backslashes) diag_note(link->diag, "%s", link->options.lost_backslashes);
  if (link->options.incremental || link->options.print_incremental) return 1;
  // An image from an earlier link must not pass for this one's.
  if ((link->options.output || link->files_read.count) && !output_is_an_input(link) &&
      !output_may_be_unread_input(link))
    file_remove(output_path(link));
  return 1;
}
