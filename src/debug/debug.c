#include "debug/debug.h"

#include "base/text.h"
#include "debug/follow.h"
#include "model/tasks.h"

void debug_before_gc(Link *link) {
  if (!pass_is_on(&link->options, PASS_OUTLINE) && !pass_is_on(&link->options, PASS_MERGE_TAILS))
    return;
  FOR_EACH_SECTION (const Section *section, link->sections) {
    if (!section->live || !text_equal(section->name, ".debug_info")) continue;
    link_add_section(link, ".debug_frame", SHT_PROGBITS, 0, 4);
    return;
  }
}

// No function is this long, so a dropped one that claims address zero ends below it.
enum { LOW_MEMORY_END = 1 << 20 };

static bool uses_low_memory(const Link *link) {
  FOR_EACH (const OutputSection *output, link->outputs)
    if (output->exists && output_is_allocated(output) && output->size &&
        output->address < LOW_MEMORY_END)
      return true;
  return false;
}

// Every reader takes zero for dropped code, unless something is there; then it is the last address.
// In the lists of DWARF 4, zero would end the list and the last address would set a base.
uint64_t debug_dead_marker(const Link *link, const Section *debug_section) {
  const char *name = debug_section->name;
  if (!starts_with(name, ".debug")) return 0;
  bool is_old_list = text_equal(name, ".debug_ranges") || text_equal(name, ".debug_loc");
  return uses_low_memory(link) ? UINT64_MAX - is_old_list : is_old_list;
}

typedef struct FileState {
  bool has_debug_sections, has_changed_code, has_dropped_code, has_renamings;
} FileState;

static bool is_written_debug(const Section *section) {
  return section && section->live && section->output && section_is_debug(section);
}

static FileState survey(const Link *link, const InputFile *file) {
  FileState state = {0};
  for (uint32_t i = 0; i < file->section_count; i++) {
    const Section *section = file->sections[i];
    if (!section) continue;
    if (section_is_code(section)) {
      state.has_changed_code |= code_outruns_relocations(link, section);
      state.has_renamings |= code_home(section)->rework != NULL;
      state.has_dropped_code |= section->size && !code_home(section)->live;
    } else if (!state.has_debug_sections) state.has_debug_sections = is_written_debug(section);
  }
  return state;
}

static bool follow_changed(Link *link, Section *section, CompileUnit *unit) {
  if (text_equal(section->name, ".debug_info")) return follow_info(link, section, unit);
  if (text_equal(section->name, ".debug_aranges")) return follow_address_ranges(link, section);
  if (text_equal(section->name, ".debug_frame")) return follow_frames(link, section);
  return true;
}

typedef struct FileWork {
  const InputFile *file;
  FileState state;
} FileWork;

typedef VEC(FileWork) WorkList;

static bool has_lines(const Section *section) {
  return text_equal(section->name, ".debug_line") || text_equal(section->name, ".stab");
}

// A file is two tasks, since one file may hold most of the program: its lines, and all else.
static void follow_file(Link *link, void *context, size_t task) {
  const WorkList *list = context;
  const FileWork *work = &list->items[task % list->count];
  const InputFile *file = work->file;
  bool for_lines = task >= list->count;
  bool is_changed = work->state.has_changed_code || work->state.has_renamings;
  if (!is_changed && !for_lines) return;
  DeadCode dead = is_changed && for_lines ? dead_code_of(link, file) : (DeadCode){0};
  CompileUnit unit = for_lines ? (CompileUnit){0} : compile_units_open(link, file);
  unit.has_renamings = work->state.has_renamings;
  for (uint32_t i = 0; i < file->section_count; i++) {
    Section *section = file->sections[i];
    if (!is_written_debug(section) || has_lines(section) != for_lines) continue;
    bool is_readable = true;
    if (!for_lines) is_readable = follow_changed(link, section, &unit);
    else if (text_equal(section->name, ".stab")) is_readable = follow_stabs(link, section, &dead);
    else if (is_changed || work->state.has_dropped_code)
      is_readable = follow_lines(link, section, &dead);
    if (!is_readable && is_changed)
      diag_warning(link->diag, "%s: %s cannot be read, so it does not follow the changed code",
                   file->name, section->name);
  }
  if (!for_lines) compile_units_close(&unit);
}

void debug_follow_edits(Link *link) {
  enum { BYTES_FOR_A_THREAD = 256 << 10 }; // of objects
  bool is_low = uses_low_memory(link);
  WorkList list = {0};
  size_t bytes = 0;
  FOR_EACH (const InputFile *file, link->files) {
    FileState state = survey(link, file);
    if (!state.has_debug_sections) continue;
    // GDB would set breakpoints on lines at the marker, and those addresses wrap around to live
    // code.
    state.has_dropped_code &= is_low;
    VEC_PUSH(link->arena, list, (FileWork){file, state});
    if (state.has_changed_code || state.has_renamings || state.has_dropped_code)
      bytes += file->elf.bytes.size;
  }
  link_run_tasks(link, bytes / BYTES_FOR_A_THREAD, 2 * list.count, follow_file, &list);
  if (!link->shared_code.count) return;
  FOR_EACH_SECTION (Section *section, link->sections)
    if (section->file == link->internal && is_written_debug(section) &&
        text_equal(section->name, ".debug_frame"))
      describe_shared_code(link, section);
}
