#include "arch/avr/isa/register_fields.h"

#include <assert.h>

#include "arch/avr/isa/table.h"

static const uint16_t FIELDS[] = {
    [FORM_ONE] = 0x01f0,       [FORM_TWO] = 0x03ff,        [FORM_UPPER] = 0x00f0,
    [FORM_UPPER_TWO] = 0x00ff, [FORM_MIDDLE_TWO] = 0x0077, [FORM_PAIRS] = 0x00ff,
    [FORM_UPPER_PAIR] = 0x0030};

AvrOperands avr_operands(uint16_t word) {
  const Encoding *encoding = avr_find_encoding(CORE_CLASSIC, word);
  assert(encoding);
  Form form = encoding->form;
  uint8_t rd = form_rd(form, word), rr = form_rr(form, word);
  bool reads = rd != NO_REGISTER && !cancels_itself(word);
  return (AvrOperands){{rd, rr},
                       form_width(form),
                       {reads && encoding->use & USE_READ, reads && rr != NO_REGISTER},
                       rd != NO_REGISTER && encoding->use & USE_WRITE,
                       word & ~FIELDS[form]};
}

// The fields get the low bits of each number. Reading them back tells whether that was all.
bool avr_set_operands(uint16_t *word, const AvrOperands *operands) {
  Form form = avr_find_encoding(CORE_CLASSIC, *word)->form;
  unsigned rd = operands->registers[0], rr = operands->registers[1];
  unsigned halved = operands->width - 1U;
  unsigned code = (rd >> halved) << 4 | (rr >> halved & 15) | (rr & 16) << 5;
  *word = (uint16_t)(operands->rest | (code & FIELDS[form]));
  Operation operation;
  avr_describe(CORE_CLASSIC, *word, &operation);
  // The result is undefined if a pointer that steps is also loaded or stored.
  bool is_undefined = operation.memory.kind && operation.memory.kind != ACCESS_UPDATE &&
                      operation.op == OPERATOR_UNKNOWN;
  return form_rd(form, *word) == rd && form_rr(form, *word) == rr && !is_undefined;
}
