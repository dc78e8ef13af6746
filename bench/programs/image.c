// A camera's thumbnail path, on the stb libraries: tight loops, tables and floating point.
#include <stdio.h>
#include <string.h>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_NO_STDIO
#define STBI_NO_THREAD_LOCALS
#define STBI_WRITE_NO_STDIO
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>

enum { FRAME = 40, THUMBNAIL = 16, RGB = 3 };

typedef struct {
  unsigned char bytes[4096];
  int size;
} Card;

static void store(void *context, void *data, int size) {
  Card *card = context;
  memcpy(card->bytes + card->size, data, (size_t)size);
  card->size += size;
}

static void read_back(const char *format, Card *card) {
  int width, height;
  unsigned char *pixels =
      stbi_load_from_memory(card->bytes, card->size, &width, &height, NULL, RGB);
  unsigned long sum = 0;
  for (int i = 0; i < width * height * RGB; i++) sum = (sum * 33 + pixels[i]) % 1000003;
  printf("%s: %d bytes, %dx%d, sum %lu\n", format, card->size, width, height, sum);
  stbi_image_free(pixels);
  card->size = 0;
}

int main(void) {
  static unsigned char frame[FRAME * FRAME * RGB], small[THUMBNAIL * THUMBNAIL * RGB];
  static Card card;
  for (unsigned i = 0; i < sizeof frame; i++)
    frame[i] = (unsigned char)(i / RGB % FRAME * (i % RGB + 2) + i / (FRAME * RGB) * 2);
  stbir_resize_uint8_srgb(frame, FRAME, FRAME, 0, small, THUMBNAIL, THUMBNAIL, 0, RGB, -1, 0);
  stbi_write_jpg_to_func(store, &card, THUMBNAIL, THUMBNAIL, RGB, small, 70);
  read_back("jpeg", &card);
  stbi_write_png_to_func(store, &card, THUMBNAIL, THUMBNAIL, RGB, small, 0);
  read_back("png", &card);
  stbi_write_bmp_to_func(store, &card, THUMBNAIL, THUMBNAIL, RGB, small);
  read_back("bmp", &card);
  return 0;
}
