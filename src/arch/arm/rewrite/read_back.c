// Reads rewritten Thumb code back from the finished image, for --verify.
#include "arch/arm/isa/thumb.h"
#include "arch/arm/rewrite/rewrite.h"

static Thumb decode_view(ImageView view, bool in_it_block) {
  return view.bytes.size < 2 ? (Thumb){0} : thumb_decode(view.bytes, in_it_block);
}

static ImageView view_after(ImageView view, size_t size) {
  size = MIN(size, view.bytes.size);
  return (ImageView){{view.bytes.data + size, view.bytes.size - size}, view.address + size};
}

static uint64_t branch_target(ImageView view, const Thumb *branch) {
  return (uint32_t)(view.address + THUMB_PC_BIAS + (uint32_t)branch->offset);
}

static uint64_t nearby_target(ImageView view, const Thumb *load) {
  return (uint32_t)(thumb_literal_base(view.address) + (uint32_t)load->offset);
}

static bool is_tail_at(const Program *program, uint64_t address) {
  Map *tails = &arm_rewriting(program)->tails;
  if (!tails->count)
    FOR_EACH (SharedCode *shared, program->link->shared_code)
      if (shared->body->live && shared->body->new_size)
        *map_slot(program->link->arena, tails, key_of(&shared->body->address, sizeof address)) =
            shared;
  const SharedCode *shared = map_get(tails, key_of(&address, sizeof address));
  return shared && !shared->is_called;
}

bool arm_read_transfer(const Program *program, ImageView view, Readback *found) {
  Thumb thumb = decode_view(view, false);
  *found = (Readback){.size = thumb.size, .flow = FLOW_RETURN, .link = THUMB_LR};
  if (thumb.code == (THUMB_BX | THUMB_LR << 3)) return true;
  if ((thumb.op != OP_BRANCH && thumb.op != OP_CALL) || thumb.condition != THUMB_ALWAYS)
    return false;
  found->target = arm_beyond_veneer(program->link, branch_target(view, &thumb), &found->clobbers);
  bool calls = thumb.op == OP_CALL && !is_tail_at(program, found->target);
  found->flow = calls ? FLOW_CALL : FLOW_JUMP;
  if (!calls) found->clobbers |= thumb.writes;
  return true;
}

// Whether the view holds these bytes, with the relocation applied if there is one.
static bool holds(const Program *program, const Section *section, ImageView view, Bytes bytes,
                  const Reloc *reloc) {
  uint8_t relocated[sizeof(uint64_t)];
  if (view.bytes.size < bytes.size) return false;
  if (reloc->symbol) {
    bytes.data = memcpy(relocated, bytes.data, bytes.size);
    arm_relocate(&(Fixup){program->link, (Section *)section, reloc, view.address,
                          reloc_target(program->link, reloc), relocated, false});
  }
  return !memcmp(view.bytes.data, bytes.data, bytes.size);
}

static bool read_table(const Program *program, const Section *section, const Insn *table,
                       ImageView view) {
  const CaseTable *cases = arm_rewriting(program)->tables.items[insn_index(table)];
  for (size_t i = 0; i < cases->targets.count; i++) {
    if (view.bytes.size < (i + 1) * cases->width) return false;
    uint64_t entry = load_le(view.bytes.data + i * cases->width, cases->width);
    if (cases->is_signed) entry = (uint64_t)sign_extend(entry, cases->width * 8U);
    if (view.address + cases->origin + 2 * entry !=
        section_address_of(section, cases->targets.items[i]))
      return false;
  }
  return true;
}

static const Insn *neighbour(const Insn *insn, int64_t distance) {
  return code_insn_at(insn->function->code, insn->offset + (uint64_t)distance);
}

// A branch that is taken under some condition may land on others that test the same. They are
// relays, unless the original went on to such a test too.
static uint64_t beyond_relays(const Program *program, uint64_t address, unsigned condition,
                              const Insn *goal) {
  enum { MAX_HOPS = 8 };
  for (int hops = 0; hops < MAX_HOPS && goal && goal->flow == FLOW_JUMP; hops++) {
    if (insn_decode(goal).condition >> 1 == condition >> 1) return address;
    if (goal->effects.is_conditional) break;
    goal = goal->target && goal->target->function == goal->function ? goal->target : NULL;
  }
  for (int hops = 0; hops < MAX_HOPS && goal; hops++) {
    ImageView view = image_view_at(program, address);
    Thumb thumb = decode_view(view, false);
    if (thumb.op != OP_BRANCH || thumb.condition >> 1 != condition >> 1) break;
    address = thumb.condition == condition ? branch_target(view, &thumb) : address + thumb.size;
  }
  return address;
}

static bool read_branch(const Program *program, const Insn *original, ImageView view,
                        const Thumb *thumb, Readback *found) {
  Thumb was = insn_decode(original);
  // Any call may clobber ip, as a veneer does.
  Registers by_veneer = 0;
  found->target = arm_beyond_veneer(program->link, branch_target(view, thumb), &by_veneer);
  if (original->history.is_made) return thumb->op == OP_BRANCH && thumb->condition == THUMB_ALWAYS;
  if (original->flow != FLOW_JUMP) return thumb->op == OP_CALL;
  if (was.op == OP_BRANCH_IF_ZERO && thumb->op == OP_NOP) {
    found->target = view.address + thumb->size;
    return true;
  }
  if (was.op == OP_BRANCH_IF_ZERO)
    return thumb->op == was.op && thumb_with_offset6(thumb->code, 0) == (uint32_t)original->key;
  found->clobbers = thumb->writes & ~was.writes;
  if (thumb->op != OP_BRANCH && thumb->op != OP_CALL) return false;
  if (was.condition == THUMB_ALWAYS) return thumb->condition == THUMB_ALWAYS;
  if (!original->target || original->target->function != original->function)
    return thumb->condition == was.condition;
  found->is_inverted = thumb->condition == (was.condition ^ 1);
  found->target = beyond_relays(program, found->target, thumb->condition,
                                found->is_inverted ? neighbour(original, 0) + 1 : original->target);
  return found->is_inverted || thumb->condition == was.condition;
}

static bool read_load(const Program *program, const Section *section, const Insn *original,
                      ImageView view, const Thumb *thumb) {
  Thumb was = insn_decode(original);
  if (thumb->op != was.op ||
      thumb_load_with_offset(thumb->code, 0) != thumb_load_with_offset(was.code, 0))
    return false;
  uint64_t target = nearby_target(view, thumb);
  if (insn_kind(original) == KIND_NEARBY)
    return target == reloc_target(program->link, &original->ref);
  const Literal *literal = arm_rewriting(program)->literals.items[insn_index(original)];
  ImageView place = target >= view.address ? view_after(view, target - view.address)
                                           : image_view_at(program, target);
  return target % 4 == 0 &&
         holds(program, section, place, (Bytes){literal->bytes, literal->size}, &literal->reloc);
}

// Each instruction is compared in its turn, but only here can one that slipped in be seen.
static bool it_block_is_whole(const Insn *it, ImageView view) {
  const Insn *member = it;
  for (unsigned left = insn_decode(it).width; left; left--) {
    view = view_after(view, decode_view(view, true).size);
    member = neighbour(member, member->size);
    bool is_absent = member->flow != FLOW_NEXT && member->ref.symbol &&
                     symbol_is_undefined_weak(member->ref.symbol);
    if (!is_absent && decode_view(view, true).op != insn_decode(member).op) return false;
  }
  return true;
}

static bool read_instruction(const Program *program, const Section *section, const Insn *original,
                             ImageView view, Readback *found) {
  bool in_it_block = original->operand & MARK_IN_IT;
  Thumb thumb = decode_view(view, in_it_block), was = insn_decode(original);
  Bytes bytes = {original->bytes, original->history.is_reworked ? was.size : original->size};
  found->size = thumb.size;
  if (original->history.is_made && original->flow == FLOW_JUMP_INDIRECT)
    return thumb.code == (THUMB_BX | (was.code & 0x78));
  switch (insn_kind(original)) {
  case KIND_BRANCH:
  case KIND_CALL:
  case KIND_FAR_JUMP:
    if (!symbol_is_defined(original->ref.symbol)) {
      *found = (Readback){original->size, .target = reloc_target(program->link, &original->ref)};
      return holds(program, section, view, bytes, &original->ref);
    }
    if (original->flow == FLOW_JUMP && !original->effects.is_conditional &&
        original->target != original &&
        view.address == reloc_target(program->link, &original->ref)) {
      *found = (Readback){.target = view.address};
      return true;
    }
    return read_branch(program, original, view, &thumb, found) &&
           (original->flow != FLOW_SWITCH ||
            found->target == reloc_target(program->link, &original->ref));
  case KIND_LOAD:
  case KIND_NEARBY: return read_load(program, section, original, view, &thumb);
  default: break;
  }
  if (original->flow == FLOW_SWITCH) found->size = original->size;
  if (thumb.size < was.size && !original->ref.symbol && !in_it_block) {
    found->clobbers = thumb.writes & ~was.writes & THUMB_FLAGS;
    return thumb.code && thumb.code == thumb_narrow_unless(was.code, 0);
  }
  return holds(program, section, view, bytes, &original->ref) &&
         (was.op != OP_IT || it_block_is_whole(original, view));
}

// Code that runs on into the next function passes through that one's alignment.
static void read_alignment(const Section *section, const Insn *last, ImageView view,
                           Readback *found) {
  uint64_t next = section_address_of(section, last->function->end);
  while (view.address + found->size < next &&
         decode_view(view_after(view, found->size), false).code == THUMB_NOP)
    found->size += 2;
}

bool arm_read_back(const Program *program, const Section *section, const Insn *original,
                   ImageView view, Readback *found) {
  // Literals and tables are checked from the instructions that read them.
  if (original->flow == FLOW_DATA)
    return insn_kind(original) != KIND_CASE_LABEL ||
           (holds(program, section, view, (Bytes){original->bytes, original->size},
                  &original->ref) &&
            (view.bytes.data[0] & 1) == (original->ref.addend & 1));
  if (!read_instruction(program, section, original, view, found)) return false;
  if (original->offset + original->size == original->function->end && insn_continues(original))
    read_alignment(section, original, view, found);
  const Insn *table = original->flow == FLOW_SWITCH ? neighbour(original, original->size) : NULL;
  return !table || table->flow != FLOW_DATA || insn_kind(table) != KIND_TABLE ||
         read_table(program, section, table, view_after(view, found->size));
}
