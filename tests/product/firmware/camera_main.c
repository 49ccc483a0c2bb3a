/* Firmware for a model named "net" that reads the caller's own buffers. While the NPU works on one, the camera fills
 * the other: with the next frame, or with the next band. It runs until its input ends. */
#include <stdio.h>
#include <string.h>

#include "ethosu_driver.h"
#include "net_bare.h"

#define ALIGNED __attribute__((aligned(NET_ALIGNMENT)))

#ifdef NET_BAND_COUNT
#define PIECES NET_BAND_COUNT
#define PIECE_BYTES(piece) ((piece) + 1 < PIECES ? NET_INPUT0_BAND_BYTES : NET_INPUT0_LAST_BAND_BYTES)
#define BAND(piece) , piece
#else
#define PIECES 1
#define PIECE_BYTES(piece) NET_INPUT0_BYTES
#define BAND(piece)
#endif

static uint8_t arena[NET_ARENA_BYTES] ALIGNED;
static uint8_t buffers[2][NET_INPUT_REGION_BYTES] ALIGNED;
static uint8_t outputs[NET_OUTPUT_REGION_BYTES] ALIGNED;
static uint8_t before[NET_INPUT_REGION_BYTES];
static struct ethosu_driver driver;

int main(void) {
  int has_more = fread(buffers[0], PIECE_BYTES(0), 1, stdin) == 1;
  for (int turn = 0, piece = 0; has_more; turn = 1 - turn) {
    struct net_job job, early;
    memcpy(before, buffers[turn], sizeof before);
    if (net_start(&driver, &job, arena, buffers[turn], outputs BAND(piece)) != 0) return 1;
    piece = (piece + 1) % PIECES;
    /* The driver is busy and refuses this, which must not count as done. */
    if (PIECES > 1 && piece == PIECES / 2 && net_start(&driver, &early, arena, buffers[turn], outputs BAND(piece)) == 0)
      return 1;
    has_more = fread(buffers[1 - turn], PIECE_BYTES(piece), 1, stdin) == 1;
    if (net_wait(&driver) != 0 || memcmp(before, buffers[turn], sizeof before) != 0) return 1;
    if (piece == 0) fwrite(outputs + NET_OUTPUT0_OFFSET, NET_OUTPUT0_BYTES, 1, stdout);
  }
  return 0;
}
