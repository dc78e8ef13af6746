#include "output/build_id.h"

#include <md5.h>
#include <sha1.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"

enum { VALUE_AT = 16 };

static void put_hex(Buffer *out, const char *digits) {
  while (*digits) {
    char pair[3] = {digits[0], digits[1], 0};
    bool is_separator = *digits == '-' || *digits == ':';
    if (!is_separator) put_le(out, 1, strtoul(pair, NULL, 16));
    digits += is_separator ? 1 : strlen(pair);
  }
}

Section *build_id_add(Link *link) {
  const char *style = link->options.build_id;
  if (!style) return NULL;
  Buffer note = {.arena = link->arena};
  put_le(&note, 4, sizeof ELF_NOTE_GNU);
  put_zeros(&note, 4);
  put_le(&note, 4, NT_GNU_BUILD_ID);
  put_bytes(&note, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU);
  if (starts_with(style, "0x")) put_hex(&note, style + 2);
  else put_zeros(&note, text_equal(style, "sha1") ? SHA1_DIGEST_LENGTH : MD5_DIGEST_LENGTH);
  store32(note.data + 4, note.size - VALUE_AT);
  put_zeros(&note, -note.size & 3);
  Section *section = link_add_section(link, ".note.gnu.build-id", SHT_NOTE, SHF_ALLOC, 4);
  section->data = note.data;
  section->size = (uint32_t)note.size;
  return section;
}

void build_id_fill(Link *link, const Section *note, uint8_t *image, size_t size) {
  const char *style = link->options.build_id;
  if (!note || !note->live || note->output->type == SHT_NOBITS || starts_with(style, "0x")) return;
  uint8_t *value =
      image + note->output->file_offset + (note->address - note->output->address) + VALUE_AT;
  if (text_equal(style, "sha1")) {
    SHA1_CTX hash;
    SHA1Init(&hash);
    SHA1Update(&hash, image, size);
    SHA1Final(value, &hash);
  } else if (text_equal(style, "xx")) {
    XXH128_canonical_t hash;
    _Static_assert(sizeof hash == MD5_DIGEST_LENGTH, "the note has the room of an MD5 digest");
    XXH128_canonicalFromHash(&hash, XXH3_128bits(image, size));
    memcpy(value, &hash, sizeof hash);
  } else {
    MD5_CTX hash;
    MD5Init(&hash);
    MD5Update(&hash, image, size);
    MD5Final(value, &hash);
  }
}
