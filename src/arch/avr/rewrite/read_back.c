// For --verify: reads the finished image, and compares it with the original instructions.
#include "arch/avr/rewrite/rewriter.h"

// An invalid opcode if the view has ended.
static uint16_t first_word(ImageView view) {
  return view.bytes.size < 2 ? 0xffff : load16(view.bytes.data);
}

static uint64_t relative_target(const Link *link, ImageView view) {
  uint64_t target = view.address + 2 + (uint64_t)relative_distance(first_word(view));
  uint64_t wrap = avr_wrap_size(link);
  return view.address < wrap ? target & (wrap - 1) : target;
}

bool avr_read_transfer(const Program *program, ImageView view, Readback *found) {
  uint16_t word = first_word(view);
  *found = (Readback){.size = instruction_size(word), .link = LINK_STACK};
  found->flow = word == OP_RET                    ? FLOW_RETURN
                : is_call(word) || is_rcall(word) ? FLOW_CALL
                                                  : FLOW_JUMP;
  if (is_rjmp(word) || is_rcall(word)) {
    found->target = relative_target(program->link, view);
  } else if ((is_jmp(word) || is_call(word)) && view.bytes.size >= 4) {
    found->target = bits(word, 8, 4) << 18 | bits(word, 0, 0) << 17 |
                    (uint32_t)load16(view.bytes.data + 2) << 1;
  } else {
    return word == OP_RET;
  }
  return true;
}

static bool read_branch(const Program *program, const Insn *original, ImageView view,
                        Readback *found) {
  uint16_t word = first_word(view), condition = word & ~BRANCH_DISTANCE;
  if (condition == insn_word(original)) {
    found->size = 2;
    found->target = view.address + 2 + (uint64_t)relative_distance(word);
    return true;
  }
  if (condition != (insn_word(original) ^ BRANCH_INVERTS) || original->operand & SITE_STAYS_SHORT ||
      !avr_read_transfer(program, view_after(view, 2), found) || found->flow != FLOW_JUMP ||
      relative_distance(word) != found->size)
    return false;
  found->size += 2;
  return true;
}

bool avr_read_plain(const Program *program, const Section *section, const Insn *original,
                    ImageView view, Readback *found) {
  uint32_t size = found->size = instruction_size(insn_word(original));
  uint8_t expected[4];
  bool ends_body = original->history.is_made && original->flow == FLOW_JUMP_INDIRECT;
  store_le(expected, size, ends_body ? indirect_jump_for(insn_word(original)) : original->key);
  const Reloc *ref = &original->ref;
  if (ref->symbol && ref->type != R_AVR_NONE) {
    uint32_t field = size - 2;
    avr_relocate(&(Fixup){program->link, (Section *)section, ref, view.address + field,
                          reloc_target(program->link, ref), expected + field, false});
  }
  if (view.bytes.size < size || memcmp(view.bytes.data, expected, size) != 0) return false;
  if (is_skip(insn_word(original)))
    found->target = view.address + 2 + instruction_size(first_word(view_after(view, 2)));
  return true;
}

bool avr_read_back(const Program *program, const Section *section, const Insn *original,
                   ImageView view, Readback *found) {
  *found = (Readback){.flow = original->flow, .link = LINK_STACK};
  if (!insn_is_site(original))
    return avr_read_plain(program, section, original, view, found) ||
           avr_read_saves(program, original, view, found) ||
           avr_read_restores(program, original, view, found) ||
           avr_read_base(program, section, original, view, found);
  if (is_branch(insn_word(original))) return read_branch(program, original, view, found);
  // A jump to the very next address may be left out.
  bool stays = original->target && original->target->function == original->function &&
               !original->history.is_made;
  if (original->flow == FLOW_JUMP && !stays &&
      reloc_target(program->link, &original->ref) == view.address) {
    found->target = view.address;
    return true;
  }
  return avr_read_transfer(program, view, found) && found->flow == original->flow;
}
