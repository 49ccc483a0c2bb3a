/* Firmware in which "wake", which has state, and "detector", which takes bands, share one arena. Each round reads a
 * sound and a frame. It writes the detector's output, and only then the wake word's, which is kept. */
#include <stdio.h>
#include <string.h>

#include "ethosu_driver.h"
#include "product_bare.h"

#define ALIGNED __attribute__((aligned(PRODUCT_ALIGNMENT)))

static uint8_t arena[PRODUCT_ARENA_BYTES] ALIGNED;
#ifdef PRODUCT_FAST_BYTES
static uint8_t fast[PRODUCT_FAST_BYTES + 1] ALIGNED;
#define MEMORY arena, fast
#else
#define MEMORY arena
#endif

static int detect(void) {
  for (int band = 0; band < DETECTOR_BAND_COUNT; ++band) {
    const size_t bytes = band + 1 < DETECTOR_BAND_COUNT ? DETECTOR_INPUT0_BAND_BYTES : DETECTOR_INPUT0_LAST_BAND_BYTES;
    if (fread(arena + DETECTOR_INPUT0_BAND_OFFSET, bytes, 1, stdin) != 1) return -1;
    if (detector_invoke_band(NULL, MEMORY, band) != 0) return -1;
  }
  return 0;
}

/* A frame that another model has interrupted, or a band out of turn, is refused. */
static int refuses_a_broken_frame(void) {
  return detector_invoke_band(NULL, MEMORY, 0) == 0 && detector_invoke_band(NULL, MEMORY, 2) == -1 &&
         wake_invoke(NULL, MEMORY) == 0 && detector_invoke_band(NULL, MEMORY, 1) == -1 &&
         detector_invoke_band(NULL, MEMORY, DETECTOR_BAND_COUNT) == -1;
}

int main(void) {
  memset(arena, 0xA7, sizeof arena);
  wake_reset(arena);
  detector_reset(arena);
#ifdef RESIDENT
  if (wake_load(NULL, MEMORY) != 0 || detector_load(NULL, MEMORY) != 0) return 1;
#endif
  while (fread(arena + WAKE_INPUT0_OFFSET, WAKE_INPUT0_BYTES, 1, stdin) == 1) {
    if (wake_invoke(NULL, MEMORY) != 0 || detect() != 0) return 1;
    fwrite(arena + DETECTOR_OUTPUT0_OFFSET, DETECTOR_OUTPUT0_BYTES, 1, stdout);
    fwrite(arena + WAKE_OUTPUT0_OFFSET, WAKE_OUTPUT0_BYTES, 1, stdout);
  }
  return refuses_a_broken_frame() ? 0 : 2;
}
