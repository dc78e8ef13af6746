#include "base/buffer.h"
#include "base/file.h"
#include "base/reader.h"
#include "base/text.h"
#include "unit.h"

#define READER(text) reader_of((Bytes){(const uint8_t *)(text), sizeof(text) - 1})

TEST(signed_ranges_end_where_twos_complement_does) {
  assert_true(fits_signed(2047, 12) && fits_signed(-2048, 12));
  assert_false(fits_signed(2048, 12) || fits_signed(-2049, 12));
  assert_int_equal(sign_extend(0x1800, 12), -2048);
  assert_int_equal(bits(0xabcd, 11, 4), 0xbc);
  assert_int_equal(bits(UINT64_MAX, 31, 0), UINT32_MAX);
}

TEST(range_checks_do_not_overflow) {
  assert_true(range_fits(4, 4, 8) && range_fits(8, 0, 8));
  assert_false(range_fits(5, 4, 8) || range_fits(2, UINT64_MAX, 8) || range_fits(UINT64_MAX, 2, 8));
}

TEST(leb128_has_the_standard_encoding) {
  Buffer out = {.arena = arena};
  put_uleb(&out, 12857);
  put_sleb(&out, -129);
  put_sleb(&out, 127);
  assert_int_equal(out.size, 6);
  assert_memory_equal(out.data, "\xb9\x64\xff\x7e\xff\x00", 6);
}

TEST(numbers_of_every_width_survive_a_round_trip) {
  for (unsigned shift = 0; shift < 64; shift++) {
    uint64_t value = 1ULL << shift;
    Buffer out = {.arena = arena};
    put_uleb(&out, value);
    put_sleb(&out, (int64_t)-value);
    put_sleb(&out, (int64_t)(value - 1));
    put_le(&out, 8, value);
    Reader in = reader_of(buffer_bytes(&out));
    assert_int_equal(read_uleb(&in), value);
    assert_int_equal(read_sleb(&in), -value);
    assert_int_equal(read_sleb(&in), value - 1);
    assert_int_equal(read_le(&in, 8), value);
    assert_false(in.failed || reader_left(&in));
  }
}

TEST(a_read_past_the_end_fails_and_leaves_nothing) {
  Reader number = READER("\1\2\3"), leb = READER("\x80\x80"), text = READER("open");
  assert_int_equal(read_le(&number, 4), 0);
  read_uleb(&leb);
  assert_string_equal(read_text(&text), "");
  assert_true(number.failed && leb.failed && text.failed);
  assert_int_equal(reader_left(&number) + reader_left(&leb) + reader_left(&text), 0);
}

TEST(a_part_cannot_read_beyond_itself) {
  Reader whole = READER("\1\2\3\4");
  Reader part = read_part(&whole, 2);
  assert_int_equal(read_le(&part, 2), 0x201);
  assert_null(read_bytes(&part, 1));
  assert_int_equal(read_le(&whole, 2), 0x403);
  assert_true(part.failed && !whole.failed);
}

TEST(patterns_match_as_in_linker_scripts) {
  assert_true(glob_matches("*", ".text") && glob_matches("*.o", "dir/a.o"));
  assert_true(glob_matches(".text*", ".text") && glob_matches(".init[0-9]", ".init4"));
  assert_true(glob_matches("*crtbegin?.o", "crtbeginT.o"));
  assert_false(glob_matches(".text", ".text.a") || glob_matches(".text.*", ".text"));
}

TEST(only_cxx_names_are_demangled) {
  assert_string_equal(demangle(arena, "_ZN4uart4sendEc"), "uart::send(char)");
  assert_string_equal(demangle(arena, "i"), "i");
  assert_string_equal(demangle(arena, "_Zbroken"), "_Zbroken");
}

TEST(relative_names_resolve_beside_a_file) {
  assert_string_equal(path_beside(arena, "lib/thin.a", "obj/a.o"), "lib/obj/a.o");
  assert_string_equal(path_beside(arena, "thin.a", "a.o"), "a.o");
  assert_string_equal(path_beside(arena, "lib/thin.a", "/a.o"), "/a.o");
}

int main(void) {
  const struct CMUnitTest encoding[] = {
      cmocka_unit_test(signed_ranges_end_where_twos_complement_does),
      cmocka_unit_test(range_checks_do_not_overflow),
      cmocka_unit_test(leb128_has_the_standard_encoding),
      cmocka_unit_test(numbers_of_every_width_survive_a_round_trip),
      cmocka_unit_test(a_read_past_the_end_fails_and_leaves_nothing),
      cmocka_unit_test(a_part_cannot_read_beyond_itself),
      cmocka_unit_test(patterns_match_as_in_linker_scripts),
      cmocka_unit_test(only_cxx_names_are_demangled),
      cmocka_unit_test(relative_names_resolve_beside_a_file),
  };
  return cmocka_run_group_tests(encoding, NULL, NULL);
}
