#include "format/attributes.h"

#include "base/reader.h"
#include "base/text.h"

enum { FORMAT_VERSION = 'A', SCOPE_FILE = 1 };

// A length counts from `start`, so it includes itself.
static Reader read_sized(Reader *reader, size_t start) {
  uint64_t length = read_le(reader, 4);
  if (length < reader->at - start) reader_fail(reader);
  return read_part(reader, length - (reader->at - start));
}

bool attributes_read(Arena *arena, Bytes section, const AttributeVendor *vendor,
                     AttributeList *list) {
  Reader reader = reader_of(section);
  if (section.size && read_le(&reader, 1) != FORMAT_VERSION) return false;
  while (reader_left(&reader)) {
    Reader block = read_sized(&reader, reader.at);
    if (!text_equal(read_text(&block), vendor->name)) continue;
    while (reader_left(&block)) {
      size_t start = block.at;
      uint64_t scope = read_uleb(&block);
      Reader fields = read_sized(&block, start);
      while (scope == SCOPE_FILE && reader_left(&fields)) {
        Attribute attribute = {.tag = read_uleb(&fields)};
        AttributeForm form = vendor->form_of(attribute.tag);
        if (form & ATTRIBUTE_NUMBER) attribute.number = read_uleb(&fields);
        if (form & ATTRIBUTE_TEXT) attribute.text = read_text(&fields);
        VEC_PUSH(arena, *list, attribute);
      }
      if (fields.failed) return false;
    }
  }
  return !reader.failed;
}

Bytes attributes_write(Arena *arena, const AttributeVendor *vendor, const AttributeList *list) {
  Buffer out = {.arena = arena};
  put_le(&out, 1, FORMAT_VERSION);
  put_zeros(&out, 4);
  put_bytes(&out, vendor->name, strlen(vendor->name) + 1);
  size_t scope_start = out.size;
  put_le(&out, 1, SCOPE_FILE);
  put_zeros(&out, 4);
  FOR_EACH_REF (const Attribute *attribute, *list) {
    AttributeForm form = vendor->form_of(attribute->tag);
    const char *text = attribute->text ? attribute->text : "";
    put_uleb(&out, attribute->tag);
    if (form & ATTRIBUTE_NUMBER) put_uleb(&out, attribute->number);
    if (form & ATTRIBUTE_TEXT) put_bytes(&out, text, strlen(text) + 1);
  }
  store32(out.data + 1, out.size - 1);
  store32(out.data + scope_start + 1, out.size - scope_start);
  return buffer_bytes(&out);
}

Attribute *attributes_find(const AttributeList *list, uint64_t tag) {
  FOR_EACH_REF (Attribute *attribute, *list)
    if (attribute->tag == tag) return attribute;
  return NULL;
}
