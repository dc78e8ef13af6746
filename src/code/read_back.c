#include "code/read_back.h"

#include "model/link.h"

ImageView image_view_at(const Reading *reading, uint64_t address) {
  FOR_EACH (const OutputSection *output, reading->link->outputs) {
    uint64_t into = address - output->address;
    if (output->exists && output_is_loaded(output) && into < output->size)
      return (ImageView){{reading->image.data + output->file_offset + into, output->size - into},
                         address};
  }
  return (ImageView){.address = address};
}
