// Parts are matched by section and name, so that a build in another folder, a renamed file or a
// temporary object shows no change. Only a name that several files use is matched by file too.
#include "report/baseline.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "report/text.h"

enum { MAX_CHANGES_SHOWN = 40 };
enum { BEFORE, AFTER, SIDES };
// No real size comes near this, and sums of such sizes cannot overflow.
static const json_int_t MAX_BYTES = 1LL << 40;

static const char *text_at(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static json_int_t bytes_at(const json_t *object, const char *key) {
  return MIN(MAX(json_integer_value(json_object_get(object, key)), 0), MAX_BYTES);
}

#define FOR_EACH_IN(element, object, key)                                                          \
  for (size_t element##_at = 0;                                                                    \
       (element = json_array_get(json_object_get(object, key), element##_at)); element##_at++)

static bool is_sized(const json_t *object, const char *key) {
  return text_at(object, "name") && json_is_integer(json_object_get(object, key));
}

static bool is_whole(const json_t *report) {
  const json_t *region, *section, *part;
  bool whole = json_is_integer(json_object_get(report, "flash_bytes")) &&
               json_is_array(json_object_get(report, "sections"));
  FOR_EACH_IN (region, report, "regions") whole &= is_sized(region, "used_bytes");
  FOR_EACH_IN (section, report, "sections") {
    whole &= is_sized(section, "bytes") && json_is_array(json_object_get(section, "parts"));
    FOR_EACH_IN (part, section, "parts") whole &= is_sized(part, "bytes") && text_at(part, "kind");
  }
  return whole;
}

static const char *problem_with(Arena *arena, const json_t *report) {
  const char *format = text_at(report, "format");
  if (!format || !text_equal(format, REPORT_FORMAT)) return "it was not written by --size-report";
  json_int_t version = json_integer_value(json_object_get(report, "version"));
  if (version < 1 || version > REPORT_VERSION)
    return arena_format(arena, "it has version %lld of the format, and this linker reads 1 to %d",
                        version, REPORT_VERSION);
  return is_whole(report) ? NULL : "a name or a size is missing from it";
}

json_t *read_baseline(Link *link, const char *path) {
  Bytes bytes;
  if (!file_read(link->arena, path, &bytes))
    diag_fatal(link->diag, "cannot open the baseline %s: %s", path, strerror(errno));
  size_t mark = bytes.size >= 3 && !memcmp(bytes.data, "\xef\xbb\xbf", 3) ? 3 : 0;
  json_error_t error;
  json_t *report = json_loadb((const char *)bytes.data + mark, bytes.size - mark, 0, &error);
  if (!report)
    diag_fatal(link->diag, "the baseline %s is not a .json size report: line %d: %s", path,
               error.line, error.text);
  const char *problem = problem_with(link->arena, report);
  if (!problem) return report;
  json_decref(report);
  diag_fatal(link->diag, "cannot use the baseline %s: %s", path, problem);
}

typedef struct Change {
  const char *name, *file, *section;
  json_int_t bytes[SIDES];
} Change;

// The files in which one name of one section occurs.
typedef struct Homes {
  const char *file[SIDES];
  bool several;
} Homes;

typedef struct Comparison {
  Arena *arena;
  Map homes, by_key;
  VEC(Change *) changes;
} Comparison;

// Shared bodies are numbered afresh in each link, so they count as one.
static Change identify(Arena *arena, const json_t *section, const json_t *part) {
  const char *object = text_at(part, "object");
  bool is_shared = text_equal(text_at(part, "kind"), "shared");
  return (Change){is_shared ? "(shared code)" : text_at(part, "name"),
                  object ? short_file_name(arena, text_at(part, "archive"), object) : "",
                  .section = text_at(section, "name")};
}

static Key key_for(Arena *arena, const Change *change, const char *file) {
  return text_key(arena_format(arena, "%s\xff%s\xff%s", change->section, change->name, file));
}

static Homes *homes_of(Comparison *comparison, const Change *change) {
  void **slot =
      map_slot(comparison->arena, &comparison->homes, key_for(comparison->arena, change, ""));
  if (!*slot) *slot = NEW(comparison->arena, Homes);
  return *slot;
}

static void note_home(Comparison *comparison, int side, Change part) {
  Homes *homes = homes_of(comparison, &part);
  homes->several |= homes->file[side] && !text_equal(homes->file[side], part.file);
  homes->file[side] = part.file;
}

static void add_bytes(Comparison *comparison, int side, Change part) {
  Arena *arena = comparison->arena;
  Key key = key_for(arena, &part, homes_of(comparison, &part)->several ? part.file : "");
  Change **slot = (Change **)map_slot(arena, &comparison->by_key, key);
  if (!*slot) {
    *slot = NEW(arena, Change);
    **slot = (Change){part.name, .section = part.section};
    VEC_PUSH(arena, comparison->changes, *slot);
  }
  (*slot)->file = part.file;
  (*slot)->bytes[side] = MIN((*slot)->bytes[side] + part.bytes[side], MAX_BYTES);
}

static void visit_parts(Comparison *comparison, const json_t *const reports[SIDES],
                        void (*visit)(Comparison *, int side, Change part)) {
  const json_t *section, *part;
  for (int side = 0; side < SIDES; side++)
    FOR_EACH_IN (section, reports[side], "sections")
      FOR_EACH_IN (part, section, "parts") {
        Change change = identify(comparison->arena, section, part);
        change.bytes[side] = bytes_at(part, "bytes");
        visit(comparison, side, change);
      }
}

static int compare_changes(const void *left, const void *right) {
  const Change *a = *(Change *const *)left, *b = *(Change *const *)right;
  return COMPARE(llabs(b->bytes[AFTER] - b->bytes[BEFORE]),
                 llabs(a->bytes[AFTER] - a->bytes[BEFORE]));
}

static json_t *with_sizes(json_t *object, json_int_t before, json_int_t after) {
  json_object_set_new(object, "before_bytes", json_integer(before));
  json_object_set_new(object, "after_bytes", json_integer(after));
  return object;
}

static const json_t *find_region(const json_t *report, const char *name) {
  const json_t *region;
  FOR_EACH_IN (region, report, "regions")
    if (text_equal(text_at(region, "name"), name)) return region;
  return NULL;
}

static json_t *compare_regions(const json_t *const reports[SIDES]) {
  json_t *result = json_array();
  const json_t *region;
  for (int side = AFTER; side >= BEFORE; side--)
    FOR_EACH_IN (region, reports[side], "regions") {
      const char *name = text_at(region, "name");
      const json_t *now = find_region(reports[AFTER], name);
      json_int_t before = bytes_at(find_region(reports[BEFORE], name), "used_bytes");
      json_int_t after = bytes_at(now, "used_bytes");
      if ((before || after) && (side == AFTER || !now))
        json_array_append_new(result, with_sizes(json_pack("{ss}", "name", name), before, after));
    }
  return result;
}

json_t *compare_reports(Arena *arena, const json_t *before, const json_t *after) {
  const json_t *const reports[SIDES] = {before, after};
  Comparison comparison = {.arena = arena};
  visit_parts(&comparison, reports, note_home);
  visit_parts(&comparison, reports, add_bytes);
  VEC_SORT(comparison.changes, compare_changes);
  json_t *parts = json_array();
  FOR_EACH (const Change *change, comparison.changes) {
    if (change->bytes[BEFORE] == change->bytes[AFTER]) break;
    json_t *entry = json_pack("{ss ss? ss}", "name", change->name, "file",
                              *change->file ? change->file : NULL, "section", change->section);
    json_array_append_new(parts, with_sizes(entry, change->bytes[BEFORE], change->bytes[AFTER]));
  }
  json_t *flash =
      with_sizes(json_object(), bytes_at(before, "flash_bytes"), bytes_at(after, "flash_bytes"));
  return json_pack("{so so so}", "flash", flash, "regions", compare_regions(reports), "parts",
                   parts);
}

// A code span in a table's cell. Its fence is longer than any run of backticks in the name.
static void put_cell(Buffer *out, const char *name) {
  if (!name || !*name) {
    put_text(out, " |");
    return;
  }
  name = name_for_terminal(out->arena, name);
  size_t longest = 0;
  for (const char *c = name; *c; c++) longest = MAX(longest, strspn(c, "`"));
  char *fence = memset(arena_alloc(out->arena, longest + 2), '`', longest + 1);
  const char *blank = longest ? " " : "";
  put_format(out, " %s%s", fence, blank);
  for (const char *c = name; *c; c++) {
    if (*c == '|') put_text(out, "\\");
    put_bytes(out, c, 1);
  }
  put_format(out, "%s%s |", blank, fence);
}

static json_int_t growth_of(const json_t *entry) {
  return bytes_at(entry, "after_bytes") - bytes_at(entry, "before_bytes");
}

static void put_sizes(Buffer *out, const json_t *entry) {
  put_format(out, growth_of(entry) ? "| %+7lld |" : "| %7lld |", growth_of(entry));
  put_format(out, " %7lld | %7lld |", bytes_at(entry, "before_bytes"),
             bytes_at(entry, "after_bytes"));
}

#define SIZE_HEADINGS "\n|  Change |  Before |   After |"
#define SIZE_RULES "\n| ------: | ------: | ------: |"

static void put_changed_parts(Buffer *out, const json_t *changes) {
  const json_t *part;
  size_t count = 0;
  json_int_t rest = 0;
  FOR_EACH_IN (part, changes, "parts") {
    if (!count)
      put_text(out, SIZE_HEADINGS " Name | File | Section |" SIZE_RULES " --- | --- | --- |\n");
    if (++count > MAX_CHANGES_SHOWN) {
      rest += growth_of(part);
      continue;
    }
    put_sizes(out, part);
    put_cell(out, text_at(part, "name"));
    put_cell(out, text_at(part, "file"));
    put_cell(out, text_at(part, "section"));
    put_text(out, "\n");
  }
  if (!count) put_text(out, "\nNothing changed in size.\n");
  if (count > MAX_CHANGES_SHOWN)
    put_format(out, "| %+7lld |         |         | %zu more | | |\n", rest,
               count - MAX_CHANGES_SHOWN);
}

void put_changes(Buffer *out, const json_t *changes) {
  const json_t *flash = json_object_get(changes, "flash"), *region;
  json_int_t before = bytes_at(flash, "before_bytes"), growth = growth_of(flash);
  put_format(out, "**Flash image: %lld bytes", before + growth);
  if (growth)
    put_format(out, ", %+lld (%+.2f%%)**\n", growth, percent((double)growth, (uint64_t)before));
  else put_text(out, ", as before**\n");
  if (json_array_size(json_object_get(changes, "regions")))
    put_text(out, SIZE_HEADINGS " Region |" SIZE_RULES " --- |\n");
  FOR_EACH_IN (region, changes, "regions") {
    put_sizes(out, region);
    put_cell(out, text_at(region, "name"));
    put_text(out, "\n");
  }
  put_changed_parts(out, changes);
}
