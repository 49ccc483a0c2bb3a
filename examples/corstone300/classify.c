/* Tests the demo network, and then classifies triangle.npy, from the current folder. */
#include <stdio.h>
#include <stdlib.h>

#include "board.h"
#include "shapes_bare_selftest.h"

static int8_t arena[SHAPES_ARENA_BYTES] BOARD_SRAM;
static uint8_t work[SHAPES_SELFTEST_WORK_BYTES] BOARD_SRAM;

/* A .npy file ends with its elements. */
static bool read_image(const char* path, int8_t* pixels) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) return false;
  const bool is_read =
      fseek(file, -SHAPES_INPUT0_BYTES, SEEK_END) == 0 && fread(pixels, SHAPES_INPUT0_BYTES, 1, file) == 1;
  fclose(file);
  return is_read;
}

int main(void) {
  static const char* const kShapes[SHAPES_OUTPUT0_BYTES] = {"disc", "square", "triangle", "cross"};
  struct ethosu_driver* driver = board_start_npu(NULL, 0);
  struct markeb_selftest test = {.driver = driver, .arena = arena, .work = work, .print = board_print};
  if (shapes_selftest(&test) != MARKEB_SELFTEST_PASSED) return EXIT_FAILURE;

  if (!read_image("triangle.npy", arena + SHAPES_INPUT0_OFFSET)) {
    board_print("There is no triangle.npy in the current folder.\n");
    return EXIT_FAILURE;
  }
  if (shapes_invoke(driver, arena) != 0) return EXIT_FAILURE;
  for (int i = 0; i < SHAPES_OUTPUT0_BYTES; ++i)
    board_print("%-8s %4d\n", kShapes[i], arena[SHAPES_OUTPUT0_OFFSET + i]);
  return EXIT_SUCCESS;
}
