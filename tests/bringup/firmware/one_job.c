/* Runs another compiler's stream: it reads the payload, the constants and the arena from files, and writes the arena
 * back. */
#include <stdio.h>

#include "board.h"

static uint8_t memories[3][1 << 18] BOARD_SRAM;

static size_t load(const char* path, uint8_t* memory) {
  FILE* file = fopen(path, "rb");
  const size_t size = fread(memory, 1, sizeof memories[0], file);
  fclose(file);
  return size;
}

int main(void) {
  const size_t payload_size = load("payload.bin", memories[2]);
  uint64_t bases[] = {(uintptr_t)memories[0], (uintptr_t)memories[1], (uintptr_t)memories[1]};
  const size_t sizes[] = {load("constants.bin", memories[0]), load("arena.bin", memories[1]), 0};
  const int status = ethosu_invoke_v3(board_start_npu(NULL, 0), memories[2], (int)payload_size, bases, sizes, 3, NULL);
  FILE* file = fopen("arena.bin", "wb");
  fwrite(memories[1], 1, sizes[1], file);
  return fclose(file) | status;
}
