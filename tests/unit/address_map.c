#include "model/link.h"
#include "unit.h"

// A section of 100 bytes with these edits, placed at an address.
static Section *edited(Arena *arena, uint64_t address, const Edit *edits, size_t count) {
  Section *section = NEW(arena, Section);
  section->size = 100;
  for (size_t i = 0; i < count; i++) VEC_PUSH(arena, section->edits, edits[i]);
  section_sort_edits(section);
  section_place(section, address);
  return section;
}

#define EDITED(address, ...)                                                                       \
  edited(arena, address, (Edit[]){__VA_ARGS__}, COUNT_OF(((Edit[]){__VA_ARGS__})))

static Edit resize(uint32_t offset, uint32_t old_size, uint32_t new_size) {
  return (Edit){.kind = EDIT_BYTES, .offset = offset, .old_size = old_size, .new_size = new_size};
}

static Edit padding(EditKind kind, uint32_t offset, uint32_t old_size, uint32_t operand) {
  return (Edit){.kind = kind, .offset = offset, .old_size = old_size, .operand = operand};
}

TEST(a_deletion_moves_only_what_follows) {
  const Section *section = EDITED(0x1000, resize(10, 4, 0));
  assert_int_equal(section->new_size, 96);
  assert_int_equal(section_map(section, 9), 9);
  assert_int_equal(section_map(section, 12), 10);
  assert_int_equal(section_map(section, 14), 10);
  assert_int_equal(section_address_of(section, 100), 0x1000 + 96);
}

TEST(a_bearing_follows_edits_that_change_their_size) {
  Section *section = EDITED(0x1000, resize(10, 8, 8), resize(30, 8, 8));
  Bearing between = section_bearing(section, 20), before = section_bearing(section, 4);
  section->edits.items[0].new_size = section->edits.items[1].new_size = 2;
  section_place(section, 0x2000);
  assert_int_equal(bearing_address(between), 0x2000 + 14);
  assert_int_equal(bearing_address(before), 0x2000 + 4);
}

TEST(an_insertion_belongs_to_neither_neighbour) {
  const Section *section = EDITED(0, resize(10, 0, 6));
  assert_int_equal(section_map_end(section, 10), 10);
  assert_int_equal(section_map(section, 10), 16);
}

TEST(a_range_covers_the_whole_of_its_replacement) {
  const Section *section = EDITED(0, resize(10, 8, 2), resize(20, 2, 4));
  assert_int_equal(section_map_end(section, 18) - section_map(section, 10), 2);
  assert_int_equal(section_map_end(section, 22) - section_map(section, 20), 4);
}

TEST(an_insertion_precedes_a_replacement_at_its_offset) {
  const Section *section = EDITED(0, resize(10, 4, 2), resize(10, 0, 6));
  assert_int_equal(section_map(section, 10), 16);
  assert_int_equal(section_map(section, 14), 18);
  assert_int_equal(section_edit_at(section, 10)->old_size, 4);
  assert_null(section_edit_at(section, 9));
  assert_null(section_edit_at(section, 14));
}

TEST(alignment_follows_the_address_and_earlier_edits) {
  Section *section = EDITED(0x100, resize(0, 8, 2), padding(EDIT_ALIGN, 8, 14, 16));
  assert_int_equal(section_address_of(section, 22), 0x110);
  section_place(section, 0x10e);
  assert_int_equal(section_address_of(section, 22), 0x110);
  assert_int_equal(section->new_size, 100 - 6 - 14);
}

TEST(an_origin_holds_what_follows_it_in_place) {
  const Section *section = EDITED(0, resize(0, 4, 2), padding(EDIT_ORG, 30, 10, 40));
  assert_int_equal(section_map_end(section, 30), 28);
  assert_int_equal(section_map(section, 40), 40);
}

TEST(a_replaced_section_gives_its_survivors_addresses) {
  Section *survivor = EDITED(0x2000, resize(0, 4, 2));
  Section folded = {.size = 100, .replacement = survivor};
  assert_int_equal(section_address_of(&folded, 8), 0x2006);
  assert_ptr_equal(section_home_of(&folded, 8), survivor);
}

TEST(a_merged_piece_is_found_from_any_of_its_bytes) {
  Section home = {.address = 0x3000}, strings = {.size = 9};
  VEC_PUSH(arena, strings.pieces, (Piece){.offset = 0, .home_offset = 20, .home = &home});
  VEC_PUSH(arena, strings.pieces, (Piece){.offset = 4, .home_offset = 7, .home = &home});
  assert_int_equal(section_address_of(&strings, 3), 0x3000 + 23);
  assert_int_equal(section_address_of(&strings, 4), 0x3000 + 7);
  assert_int_equal(section_address_of(&strings, 9), 0x3000 + 12);
}

TEST(an_index_finds_the_same_edits_as_a_search) {
  Section plain = {.size = 20000};
  for (uint32_t at = 70, step = 0; at <= plain.size;
       at += step++ * 7 % 5 * (at % 1000 < 50 ? 90 : 2))
    VEC_PUSH(arena, plain.edits, resize(at, 0, 1));
  Section indexed = plain;
  section_index_edits(arena, &indexed);
  assert_non_null(indexed.index);
  for (uint64_t limit = 0; limit < plain.size + 200; limit++)
    assert_ptr_equal(section_edit_before(&indexed, limit), section_edit_before(&plain, limit));

  size_t before = section_edits_before(&plain, 9000);
  section_delete(&(Link){.arena = arena}, &indexed, 0, 2);
  section_sort_edits(&indexed);
  assert_int_equal(section_edits_before(&indexed, 9000), before + 1);
}

int main(void) {
  const struct CMUnitTest address_map[] = {
      cmocka_unit_test(a_deletion_moves_only_what_follows),
      cmocka_unit_test(an_index_finds_the_same_edits_as_a_search),
      cmocka_unit_test(a_bearing_follows_edits_that_change_their_size),
      cmocka_unit_test(an_insertion_belongs_to_neither_neighbour),
      cmocka_unit_test(a_range_covers_the_whole_of_its_replacement),
      cmocka_unit_test(an_insertion_precedes_a_replacement_at_its_offset),
      cmocka_unit_test(alignment_follows_the_address_and_earlier_edits),
      cmocka_unit_test(an_origin_holds_what_follows_it_in_place),
      cmocka_unit_test(a_replaced_section_gives_its_survivors_addresses),
      cmocka_unit_test(a_merged_piece_is_found_from_any_of_its_bytes),
  };
  return cmocka_run_group_tests(address_map, NULL, NULL);
}
