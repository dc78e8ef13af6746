#include "report/json.h"

#include <inttypes.h>

#include "base/printable.h"
#include "report/text.h"

static const char *const kind_names[PART_KIND_COUNT] = {
    [PART_CODE] = "code",           [PART_DATA] = "data",     [PART_UNNAMED] = "unnamed",
    [PART_CONSTANTS] = "constants", [PART_SHARED] = "shared", [PART_VENEER] = "veneer",
    [PART_LINKER] = "linker",       [PART_SCRIPT] = "script", [PART_RESERVED] = "reserved",
    [PART_PADDING] = "padding",
};

static void set(json_t *object, const char *key, json_t *value) {
  json_object_set_new(object, key, value);
}

static json_t *text(Link *link, const char *value) {
  return value ? json_string(text_as_utf8(link->arena, value)) : json_null();
}

static json_t *count(uint64_t value) { return json_integer((json_int_t)MIN(value, INT64_MAX)); }

// A string, since many readers of JSON cannot hold 64 bits.
static json_t *address(uint64_t value) { return json_sprintf("0x%" PRIx64, value); }

static json_t *describe_part(Link *link, const Part *part) {
  const InputFile *file = part_file(link, part);
  json_t *result = json_object();
  set(result, "name", text(link, part->name));
  set(result, "kind", json_string(kind_names[part->kind]));
  set(result, "address", address(part->address));
  set(result, "bytes", count(part->size));
  set(result, "archive", text(link, file ? file->archive : NULL));
  set(result, "object", text(link, file ? object_name(file) : NULL));
  if (!part->aliases.count) return result;
  json_t *aliases = json_array();
  FOR_EACH (const char *alias, part->aliases) json_array_append_new(aliases, text(link, alias));
  set(result, "aliases", aliases);
  return result;
}

static json_t *describe_section(Link *link, const SectionAccount *section) {
  const OutputSection *output = section->output;
  json_t *result = json_object(), *parts = json_array();
  set(result, "name", text(link, output->name));
  set(result, "bytes", count(output->size));
  set(result, "address", address(output->address));
  set(result, "region", text(link, section->region ? section->region->name : NULL));
  set(result, "load_address",
      output_is_loaded(output) ? address(output->load_address) : json_null());
  set(result, "load_region", text(link, section->load_region ? section->load_region->name : NULL));
  set(result, "in_flash", json_boolean(output_is_in_flash(link, output)));
  FOR_EACH_REF (const Part *part, section->parts)
    json_array_append_new(parts, describe_part(link, part));
  set(result, "parts", parts);
  return result;
}

static json_t *describe_region(Link *link, const RegionAccount *account) {
  json_t *result = json_object();
  set(result, "name", text(link, account->region->name));
  set(result, "address", address(account->region->origin));
  set(result, "capacity_bytes", count(account->region->length));
  set(result, "used_bytes", count(account->used.size));
  set(result, "gap_bytes", count(account->used.gaps));
  set(result, "overlap_bytes", count(account->used.overlaps));
  return result;
}

static json_t *describe_savings(const Savings *savings) {
  if (!savings->is_measured) return json_null();
  json_t *passes = json_array();
  FOR_EACH (Saving saving, savings->passes)
    json_array_append_new(
        passes, json_pack("{ss sI}", "option", saving.option, "bytes", (json_int_t)saving.bytes));
  return json_pack("{so so so}", "before_bytes", count(savings->before), "after_bytes",
                   count(savings->after), "passes", passes);
}

static json_t *describe_left_alone(Link *link, const LeftAlone *left_alone) {
  json_t *result = json_array();
  FOR_EACH (Untouched entry, left_alone->reasons)
    json_array_append_new(result,
                          json_pack("{so so so so}", "reason", text(link, entry.reason), "bytes",
                                    count(entry.bytes), "count", count(entry.count), "largest",
                                    text(link, entry.largest)));
  return result;
}

json_t *report_as_json(Link *link, const char *output_path, const Account *account,
                       const Savings *savings, const LeftAlone *left_alone) {
  json_t *report = json_object(), *regions = json_array(), *sections = json_array();
  set(report, "format", json_string(REPORT_FORMAT));
  set(report, "version", json_integer(REPORT_VERSION));
  set(report, "output", text(link, output_path));
  set(report, "target", json_string(link->target->name));
  set(report, "level", text(link, level_option(link->options.level)));
  set(report, "flash_bytes", count(account->flash.size));
  set(report, "flash_address", address(account->flash.start));
  set(report, "flash_gap_bytes", count(account->flash.gaps));
  set(report, "flash_overlap_bytes", count(account->flash.overlaps));
  FOR_EACH_REF (const RegionAccount *region, account->regions)
    json_array_append_new(regions, describe_region(link, region));
  set(report, "regions", regions);
  set(report, "savings", describe_savings(savings));
  set(report, "left_alone", describe_left_alone(link, left_alone));
  FOR_EACH_REF (const SectionAccount *section, account->sections)
    json_array_append_new(sections, describe_section(link, section));
  set(report, "sections", sections);
  return report;
}

static int append(const char *bytes, size_t size, void *out) {
  put_bytes(out, bytes, size);
  return 0;
}

void put_json(Buffer *out, const json_t *value, size_t flags) {
  json_dump_callback(value, append, out, flags);
}
