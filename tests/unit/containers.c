#include "base/map.h"
#include "base/pages.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "base/vec.h"
#include "unit.h"

TEST(arena_memory_is_zeroed_and_aligned) {
  for (size_t size = 1; size < 1 << 22; size = size * 3 + 1) {
    uint8_t *memory = arena_alloc(arena, size);
    assert_int_equal((uintptr_t)memory % _Alignof(uint64_t), 0);
    assert_int_equal(memory[0] | memory[size / 2] | memory[size - 1], 0);
    memset(memory, 0xff, size);
  }
}

TEST(memory_that_was_released_comes_back_zeroed_and_apart) {
  for (size_t size = 100; size < 1 << 21; size = size * 3 + 1) {
    Arena scratch = {0};
    memset(arena_alloc(&scratch, size), 0xff, size);
    uint8_t *kept = memset(arena_alloc(arena, size), 0x55, size);
    memset(arena_alloc(&scratch, size), 0xff, size);
    arena_release(&scratch);
    for (int i = 0; i < 3; i++) {
      uint8_t *memory = arena_alloc(&scratch, size);
      assert_false(memory[0] || memcmp(memory, memory + 1, size - 1));
      memset(memory, 0xff, size);
    }
    assert_null(memchr(kept, 0xff, size));
    arena_release(&scratch);
  }
}

TEST(a_block_that_outgrows_the_last_free_run_is_all_zero) {
  enum { SIZE = 8 << 20 };
  uint8_t *first = memset(pages_take(SIZE, false), 0xff, SIZE);
  pages_give_back(first, SIZE);
  uint8_t *larger = pages_take(2 * (size_t)SIZE, true);
  assert_true(larger <= first && larger + 2 * (size_t)SIZE > first + SIZE);
  assert_false(larger[0] || memcmp(larger, larger + 1, 2 * (size_t)SIZE - 1));
  pages_give_back(larger, 2 * (size_t)SIZE);
}

TEST(a_huge_block_goes_back_without_its_neighbours) {
  enum { HUGE = (40 << 20) + CACHE_LINE };
  uint8_t *blocks[3];
  for (int i = 0; i < 3; i++) {
    blocks[i] = pages_take(HUGE, false);
    blocks[i][0] = blocks[i][HUGE - 1] = 1;
  }
  pages_give_back(blocks[1], HUGE);
  for (int i = 0; i < 3; i += 2) {
    assert_int_equal(blocks[i][0] + blocks[i][HUGE - 1], 2);
    pages_give_back(blocks[i], HUGE);
  }
}

static void count_visit(void *visits, size_t index, Worker *worker) {
  int **visit = (int **)visits + index;
  if (!*visit) *visit = NEW(worker->arena, int);
  ++**visit;
}

TEST(each_task_runs_once_and_its_memory_lasts) {
  for (size_t count = 0; count < 3000; count = count * 3 + 1) {
    int **visits = NEW_ARRAY(arena, int *, count);
    for (size_t threads = 1; threads <= 5; threads++)
      run_workers(arena, threads, count, count_visit, (void *)visits);
    for (size_t i = 0; i < count; i++) assert_int_equal(*visits[i], 5);
  }
}

TEST(arena_formats_text_of_any_length) {
  assert_string_equal(arena_format(arena, "%s-%d", "a", 12), "a-12");
  assert_int_equal(strlen(arena_format(arena, "%100000d", 1)), 100000);
  assert_string_equal(arena_text(arena, "abcdef", 3), "abc");
}

TEST(vectors_keep_their_items_as_they_grow) {
  VEC(size_t) even = {0}, odd = {0};
  for (size_t i = 0; i < 50000; i++) {
    VEC_PUSH(arena, even, 2 * i);
    VEC_PUSH(arena, odd, 2 * i + 1);
  }
  for (size_t i = 0; i < 50000; i++) assert_int_equal(even.items[i] + odd.items[i], 4 * i + 1);
}

TEST(insertion_moves_later_items) {
  VEC(char) text = {0};
  VEC_INSERT(arena, text, 0, '\0');
  VEC_INSERT(arena, text, 0, 'a');
  VEC_INSERT(arena, text, 1, 'c');
  VEC_INSERT(arena, text, 1, 'b');
  assert_string_equal(text.items, "abc");
}

TEST(for_each_visits_appended_items_and_obeys_break_and_continue) {
  VEC(int) numbers = {0};
  VEC_PUSH(arena, numbers, 1);
  int sum = 0;
  FOR_EACH (int number, numbers) {
    VEC_PUSH(arena, numbers, number + 1);
    if (number == 2) continue;
    if (number == 5) break;
    sum += number;
  }
  assert_int_equal(sum, 1 + 3 + 4);
}

static int by_high_half(const void *a, const void *b) {
  return COMPARE(*(const uint32_t *)a >> 16, *(const uint32_t *)b >> 16);
}

TEST(sorting_keeps_equal_items_in_order) {
  for (uint32_t count = 0; count < 1000; count = count * 2 + 1) {
    VEC(uint32_t) items = {0};
    for (uint32_t i = 0; i < count; i++) VEC_PUSH(arena, items, (i * 7919 % 13) << 16 | i);
    VEC_SORT(items, by_high_half);
    for (uint32_t i = 1; i < count; i++) assert_true(items.items[i - 1] < items.items[i]);
  }
}

TEST(sorting_by_rank_is_stable_and_sees_all_64_bits) {
  for (size_t count = 0; count < 5000; count = count * 3 + 1) {
    Ranked *items = NEW_ARRAY(arena, Ranked, count);
    size_t sum = 0;
    for (size_t i = 0; i < count; i++) items[i] = (Ranked){i * 7919 % 97 * 0x9e3779b97f4a7c15, i};
    sort_ranked(items, count);
    for (size_t i = 0; i < count; i++) sum += items[i].index + 1;
    assert_int_equal(sum, count * (count + 1) / 2);
    for (const Ranked *item = items + 1; item < items + count; item++)
      assert_true(item[-1].rank < item->rank ||
                  (item[-1].rank == item->rank && item[-1].index < item->index));
  }
}

TEST(skipping_by_halves_stops_where_stepping_would) {
  for (size_t end = 0; end < 20; end++)
    for (size_t start = 0; start <= end; start++)
      for (size_t limit = 0; limit <= end + 1; limit++) {
        size_t at = start, highest = 0;
        SKIP_WHILE(at, end, (highest = MAX(highest, at + 1)) && at < limit);
        assert_int_equal(at, MAX(start, MIN(limit, end)));
        assert_in_range(highest, 0, end);
      }
}

TEST(maps_find_every_key_after_growing) {
  Map map = {0};
  assert_null(map_get(&map, text_key("absent")));
  for (int i = 0; i < 10000; i++) {
    char *name = arena_format(arena, "name%d", i);
    void **slot = map_slot(arena, &map, text_key(name));
    assert_null(*slot);
    *slot = name;
  }
  for (int i = 0; i < 10000; i++) {
    const char *name = arena_format(arena, "name%d", i);
    assert_string_equal(map_get(&map, text_key(name)), name);
  }
  assert_null(map_get(&map, text_key("name")));
}

TEST(keys_with_one_hash_stay_distinct) {
  Map map = {0};
  Key keys[] = {{"a\0b", 3, 7}, {"a\0c", 3, 7}, {"a", 1, 7}};
  for (size_t i = 0; i < COUNT_OF(keys); i++) *map_slot(arena, &map, keys[i]) = &keys[i];
  for (size_t i = 0; i < COUNT_OF(keys); i++) assert_ptr_equal(map_get(&map, keys[i]), &keys[i]);
}

int main(void) {
  const struct CMUnitTest containers[] = {
      cmocka_unit_test(arena_memory_is_zeroed_and_aligned),
      cmocka_unit_test(memory_that_was_released_comes_back_zeroed_and_apart),
      cmocka_unit_test(a_block_that_outgrows_the_last_free_run_is_all_zero),
      cmocka_unit_test(a_huge_block_goes_back_without_its_neighbours),
      cmocka_unit_test(each_task_runs_once_and_its_memory_lasts),
      cmocka_unit_test(sorting_by_rank_is_stable_and_sees_all_64_bits),
      cmocka_unit_test(arena_formats_text_of_any_length),
      cmocka_unit_test(vectors_keep_their_items_as_they_grow),
      cmocka_unit_test(insertion_moves_later_items),
      cmocka_unit_test(for_each_visits_appended_items_and_obeys_break_and_continue),
      cmocka_unit_test(sorting_keeps_equal_items_in_order),
      cmocka_unit_test(skipping_by_halves_stops_where_stepping_would),
      cmocka_unit_test(maps_find_every_key_after_growing),
      cmocka_unit_test(keys_with_one_hash_stay_distinct),
  };
  return cmocka_run_group_tests(containers, NULL, NULL);
}
