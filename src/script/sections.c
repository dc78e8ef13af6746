// What stands in SECTIONS: output sections and overlays.
#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"
#include "script/parser.h"

typedef VEC(Statement *) OverlayParts;

// These only mean something for object formats other than ELF.
static bool skip_constructors(Parser *p) {
  if (lex_keyword(p, WORD_PATTERN, "CONSTRUCTORS")) return true;
  if (lex_keyword(p, WORD_PATTERN, "CREATE_OBJECT_SYMBOLS")) return true;
  uint32_t start = p->at;
  if ((lex_keyword(p, WORD_PATTERN, "SORT") || lex_keyword(p, WORD_PATTERN, "SORT_BY_NAME")) &&
      lex_accept(p, "(") && lex_keyword(p, WORD_PATTERN, "CONSTRUCTORS") && lex_accept(p, ")"))
    return true;
  p->at = start;
  return false;
}

static bool parse_data(Parser *p, StatementList *body) {
  static const struct {
    const char *name;
    uint8_t size;
  } commands[] = {{"BYTE", 1}, {"SHORT", 2}, {"LONG", 4}, {"QUAD", 8}, {"SQUAD", 8}};
  ScriptPlace place = lex_place(p);
  for (size_t i = 0; i < COUNT_OF(commands); i++) {
    if (!lex_keyword(p, WORD_PATTERN, commands[i].name)) continue;
    Statement *statement = add_statement(p, body, STATEMENT_DATA, place);
    statement->data.size = commands[i].size;
    statement->data.is_signed = text_equal(commands[i].name, "SQUAD");
    statement->data.value = parse_parenthesized(p);
    return true;
  }
  return false;
}

// Reads what follows a backslash: \n, \r, \t, a byte in octal, or else the character itself.
static uint8_t read_escape(const char **text) {
  unsigned value = 0, digits = 0;
  for (; digits < 3 && value < 040 && **text >= '0' && **text <= '7'; digits++)
    value = value * 8 + (unsigned)(*(*text)++ - '0');
  if (digits) return (uint8_t)value;
  char c = *(*text)++;
  return c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : (uint8_t)c;
}

static void add_byte(Parser *p, StatementList *body, ScriptPlace place, uint8_t byte) {
  Statement *statement = add_statement(p, body, STATEMENT_DATA, place);
  statement->data.size = 1;
  statement->data.value = expr_named(p, EXPR_NUMBER, place, NULL);
  statement->data.value->number = byte;
}

// ASCIZ and LINKER_VERSION become a BYTE for each character.
static bool parse_string(Parser *p, StatementList *body) {
  enum { MAX_STRING = 1 << 16 };
  ScriptPlace place = lex_place(p);
  const char *text;
  if (lex_keyword(p, WORD_PATTERN, "ASCIZ")) text = lex_name(p, WORD_PATTERN, "a string");
  else if (lex_keyword(p, WORD_PATTERN, "LINKER_VERSION")) text = p->script->linker_version;
  else return false;
  if (!text) return true;
  if (strlen(text) > MAX_STRING)
    lex_fail(p, place, "this string is longer than the limit of %d bytes", MAX_STRING);
  while (*text) {
    uint8_t c = (uint8_t)*text++;
    if (c != '\\') add_byte(p, body, place, c);
    else if (*text) add_byte(p, body, place, read_escape(&text));
  }
  add_byte(p, body, place, 0);
  return true;
}

static void parse_body_item(Parser *p, StatementList *body) {
  ScriptPlace place = lex_place(p);
  if (skip_constructors(p) || parse_data(p, body) || parse_string(p, body) ||
      parse_common_statement(p, body))
    return;
  if (lex_keyword(p, WORD_PATTERN, "FILL")) {
    lex_expect(p, "(");
    add_statement(p, body, STATEMENT_FILL, place)->fill = parse_fill(p);
    lex_expect(p, ")");
    return;
  }
  parse_input_pattern(p, &add_statement(p, body, STATEMENT_PATTERN, place)->pattern);
}

static Expr *parse_elf_type(Parser *p) {
  static const struct {
    const char *name;
    uint32_t number;
  } types[] = {{"SHT_PROGBITS", 1},      {"SHT_STRTAB", 3},      {"SHT_NOTE", 7},
               {"SHT_NOBITS", 8},        {"SHT_INIT_ARRAY", 14}, {"SHT_FINI_ARRAY", 15},
               {"SHT_PREINIT_ARRAY", 16}};
  lex_expect(p, "=");
  Expr *type = parse_expr(p);
  if (type->kind != EXPR_SYMBOL) return type;
  for (size_t i = 0; i < COUNT_OF(types); i++) {
    if (!text_equal(type->name, types[i].name)) continue;
    *type = (Expr){.kind = EXPR_NUMBER, .place = type->place, .number = types[i].number};
    return type;
  }
  lex_fail(p, type->place, "unknown section type '%s'", type->name);
}

// False if no `(type)` is next: an address may start with a parenthesis too.
static bool parse_type(Parser *p, OutputSpec *output) {
  uint32_t start = p->at;
  if (!lex_accept(p, "(")) return false;
  if (lex_keyword(p, WORD_SYMBOL, "NOLOAD")) {
    output->kind = OUTPUT_NOLOAD;
  } else if (lex_keyword(p, WORD_SYMBOL, "DSECT") || lex_keyword(p, WORD_SYMBOL, "COPY") ||
             lex_keyword(p, WORD_SYMBOL, "INFO") || lex_keyword(p, WORD_SYMBOL, "OVERLAY")) {
    output->kind = OUTPUT_NOT_ALLOCATED;
  } else if (lex_keyword(p, WORD_SYMBOL, "TYPE")) {
    output->elf_type = parse_elf_type(p);
  } else if (lex_keyword(p, WORD_SYMBOL, "READONLY")) {
    output->read_only = true;
    if (lex_accept(p, "(")) {
      lex_expect(p, "TYPE");
      output->elf_type = parse_elf_type(p);
      lex_expect(p, ")");
    }
  } else if (!lex_sees(p, ")")) {
    p->at = start;
    return false;
  }
  lex_expect(p, ")");
  return true;
}

// A name may hold colons, but `.text: {` is taken as it is meant.
static const char *parse_section_name(Parser *p) {
  bool quoted = lex_sees(p, "\"");
  const char *name = lex_name(p, WORD_FILE, "an output section or an assignment");
  uint32_t end = p->at;
  if (quoted || !ends_with(name, ":") || lex_sees(p, ":")) return name;
  p->at = end - 1;
  return arena_text(p->arena, name, strlen(name) - 1);
}

static void parse_attributes(Parser *p, OutputSpec *output) {
  while (!lex_sees(p, "{")) {
    if (lex_keyword(p, WORD_SYMBOL, "AT")) output->load_address = parse_parenthesized(p);
    else if (lex_keyword(p, WORD_SYMBOL, "ALIGN")) output->alignment = parse_parenthesized(p);
    else if (lex_keyword(p, WORD_SYMBOL, "ALIGN_WITH_INPUT")) output->align_with_input = true;
    else if (lex_keyword(p, WORD_SYMBOL, "SUBALIGN"))
      output->input_alignment = parse_parenthesized(p);
    else if (lex_keyword(p, WORD_SYMBOL, "ONLY_IF_RO")) output->constraint = ONLY_IF_READ_ONLY;
    else if (lex_keyword(p, WORD_SYMBOL, "ONLY_IF_RW")) output->constraint = ONLY_IF_WRITABLE;
    else lex_expected(p, "'{'");
  }
}

static void parse_regions(Parser *p, OutputSpec *output) {
  if (lex_accept(p, ">")) output->region = lex_name(p, WORD_REGION, "a region name");
  ScriptPlace place = lex_place(p);
  if (!lex_keyword(p, WORD_FILE, "AT")) return;
  lex_expect(p, ">");
  output->load_region = lex_name(p, WORD_REGION, "a region name");
  if (output->load_address) lex_fail(p, place, "a section cannot have both AT() and AT>");
}

static void parse_segments_and_fill(Parser *p, OutputSpec *output) {
  while (lex_accept(p, ":"))
    VEC_PUSH(p->arena, output->segments, lex_name(p, WORD_REGION, "a segment name"));
  if (lex_accept(p, "=")) output->fill = parse_fill(p);
}

static Statement *start_output(Parser *p, StatementList *list) {
  Statement *statement = add_statement(p, list, STATEMENT_OUTPUT, lex_place(p));
  statement->output = NEW(p->arena, OutputSpec);
  statement->output->name = parse_section_name(p);
  return statement;
}

static void parse_output_section(Parser *p, StatementList *list) {
  Statement *statement = start_output(p, list);
  OutputSpec *output = statement->output;
  if (lex_sees(p, "{")) lex_expected(p, "':'");
  if (!lex_sees(p, ":") && !parse_type(p, output)) {
    output->address = parse_expr(p);
    parse_type(p, output);
  }
  lex_expect(p, ":");
  parse_attributes(p, output);
  if (output->alignment && output->align_with_input)
    lex_fail(p, statement->place, "a section cannot have both ALIGN and ALIGN_WITH_INPUT");
  parse_block(p, parse_body_item, &output->body);
  parse_regions(p, output);
  parse_segments_and_fill(p, output);
}

static void provide_load_symbol(Parser *p, StatementList *list, const char *prefix,
                                const char *section, Expr *value) {
  Buffer name = {.arena = p->arena};
  put_text(&name, prefix);
  for (const char *c = section; *c; c++)
    if (isalnum((uint8_t)*c) || *c == '_') put_bytes(&name, c, 1);
  add_statement(p, list, STATEMENT_ASSIGN, value->place)->assignment =
      (Assignment){.name = buffer_text(&name), .value = value, .provide = true};
}

static Statement *parse_overlay_part(Parser *p, StatementList *list) {
  Statement *part = start_output(p, list);
  const char *name = part->output->name;
  parse_block(p, parse_body_item, &part->output->body);
  parse_segments_and_fill(p, part->output);
  lex_accept(p, ",");
  Expr *start = expr_named(p, EXPR_LOADADDR, part->place, name);
  Expr *size = expr_named(p, EXPR_SIZEOF, part->place, name);
  provide_load_symbol(p, list, "__load_start_", name, start);
  provide_load_symbol(p, list, "__load_stop_", name,
                      expr_binary(p, EXPR_ADD, part->place, start, size));
  return part;
}

// A balanced tree, so that many parts do not make it deep.
static Expr *largest_size(Parser *p, Statement **parts, size_t count) {
  if (count == 1) return expr_named(p, EXPR_SIZEOF, parts[0]->place, parts[0]->output->name);
  size_t half = count / 2;
  return expr_binary(p, EXPR_MAX, parts[0]->place, largest_size(p, parts, half),
                     largest_size(p, parts + half, count - half));
}

// Hands what the overlay as a whole says down to its parts.
static void lower_overlay(Parser *p, const OutputSpec *whole, OverlayParts parts) {
  Statement *first = parts.items[0];
  Expr *start = expr_named(p, EXPR_ADDR, first->place, first->output->name);
  FOR_EACH (Statement *part, parts) {
    OutputSpec *output = part->output;
    output->kind = part == first ? OUTPUT_FIRST_OVERLAY : OUTPUT_LATER_OVERLAY;
    output->address = part == first ? whole->address : start;
    output->input_alignment = whole->input_alignment;
    output->region = whole->region;
    output->load_region = whole->load_region;
    if (!output->fill) output->fill = whole->fill;
    if (!output->segments.count) output->segments = whole->segments;
  }
  first->output->load_address = whole->load_address;
  VEC_LAST(parts)->output->dot_after =
      expr_binary(p, EXPR_ADD, first->place, start, largest_size(p, parts.items, parts.count));
}

static void parse_overlay(Parser *p, StatementList *list) {
  OutputSpec whole = {0};
  if (!lex_sees(p, ":")) whole.address = parse_expr(p);
  lex_expect(p, ":");
  bool bans_references = lex_keyword(p, WORD_SYMBOL, "NOCROSSREFS");
  if (lex_keyword(p, WORD_SYMBOL, "AT")) whole.load_address = parse_parenthesized(p);
  if (lex_keyword(p, WORD_SYMBOL, "SUBALIGN")) whole.input_alignment = parse_parenthesized(p);
  lex_expect(p, "{");
  OverlayParts parts = {0};
  while (!lex_accept(p, "}")) VEC_PUSH(p->arena, parts, parse_overlay_part(p, list));
  parse_regions(p, &whole);
  parse_segments_and_fill(p, &whole);
  if (parts.count) lower_overlay(p, &whole, parts);
  if (!bans_references) return;
  CrossReferenceBan ban = {0};
  FOR_EACH (Statement *part, parts) VEC_PUSH(p->arena, ban.sections, part->output->name);
  VEC_PUSH(p->arena, p->script->cross_reference_bans, ban);
}

void parse_sections_item(Parser *p, StatementList *list) {
  if (parse_entry(p) || parse_common_statement(p, list)) return;
  if (lex_keyword(p, WORD_REGION, "OVERLAY")) parse_overlay(p, list);
  else parse_output_section(p, list);
}

static OutputSpec *find_output(const Parser *p, const char *name) {
  FOR_EACH (const Statement *statement, p->script->statements)
    if (statement->kind == STATEMENT_OUTPUT && text_equal(statement->output->name, name))
      return statement->output;
  return NULL;
}

void parse_ordering_item(Parser *p, StatementList *list) {
  if (parse_entry(p) || parse_common_statement(p, list)) return;
  ScriptPlace place = lex_place(p);
  const char *name = parse_section_name(p);
  OutputSpec *output = find_output(p, name);
  if (!output) lex_fail(p, place, "the linker script has no output section `%s' to add to", name);
  lex_expect(p, ":");
  StatementList added = {0};
  parse_block(p, parse_body_item, &added);
  // They go before the script's own first pattern, and so after what this file has added.
  size_t at = 0;
  while (at < output->body.count &&
         (output->body.items[at]->kind != STATEMENT_PATTERN || output->body.items[at]->is_ordering))
    at++;
  FOR_EACH (Statement *statement, added) {
    statement->is_ordering = true;
    VEC_INSERT(p->arena, output->body, at, statement);
    at++;
  }
}
