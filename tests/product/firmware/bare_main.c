/* Firmware for a model named "net", of one or two inputs and outputs. It runs inferences until its input ends. */
#include <stdio.h>
#include <string.h>

#include "ethosu_driver.h"
#include "net_bare.h"

#define REGION(name, bytes) static uint8_t name[(bytes) + 1] __attribute__((aligned(NET_ALIGNMENT)))

REGION(arena, NET_ARENA_BYTES);
#if defined(NET_STATE_BYTES)
REGION(state, NET_STATE_BYTES);
#define MEMORY arena, state
static uint8_t* const regions[] = {NULL, arena};
#elif defined(NET_OUTPUT_REGION_BYTES)
REGION(inputs, NET_INPUT_REGION_BYTES);
REGION(outputs, NET_OUTPUT_REGION_BYTES);
#define MEMORY arena, inputs, outputs
static uint8_t* const regions[] = {NULL, arena, NULL, inputs, outputs};
#elif defined(NET_FAST_BYTES)
REGION(fast, NET_FAST_BYTES);
#define MEMORY arena, fast
static uint8_t* const regions[] = {NULL, arena};
#else
#define MEMORY arena
static uint8_t* const regions[] = {NULL, arena};
#endif

#define MOVE(function, tensor, file) function(regions[tensor##_REGION] + tensor##_OFFSET, tensor##_BYTES, 1, file)

/* With an argument, the driver has fast memory. */
int main(int argc, char** argv) {
  REGION(fast_memory, 384 * 1024);
  struct ethosu_driver driver = {.fast_memory = argc > 1 ? fast_memory : NULL, .fast_memory_size = sizeof fast_memory};
  (void)argv;
  memset(arena, 0xA7, sizeof arena);
#ifdef NET_STATE_BYTES
  net_reset(state);
#else
  net_reset(arena);
#endif
#ifdef RESIDENT
  if (net_invoke(&driver, MEMORY) != -1 || net_load(&driver, MEMORY) != 0) return 1;
#endif
  while (MOVE(fread, NET_INPUT0, stdin) == 1) {
#if NET_INPUT_COUNT > 1
    if (MOVE(fread, NET_INPUT1, stdin) != 1) return 1;
#endif
    if (net_invoke(&driver, MEMORY) != 0) return 1;
    MOVE(fwrite, NET_OUTPUT0, stdout);
#if NET_OUTPUT_COUNT > 1
    MOVE(fwrite, NET_OUTPUT1, stdout);
#endif
#ifdef NET_STATE_BYTES
    memset(arena, 0xA7, sizeof arena);
#endif
  }
  return 0;
}
