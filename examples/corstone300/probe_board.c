/* All that a board adds to the probes. One with a data cache also sets before_job and flush_caches. */
#include "board.h"
#include "probes.h"

static uint8_t arena[PROBES_ARENA_BYTES] BOARD_SRAM;
static uint8_t work[PROBES_WORK_BYTES] BOARD_SRAM;

int main(void) {
  const struct markeb_selftest board = {
      .driver = board_start_npu(NULL, 0), .arena = arena, .work = work, .print = board_print};
  return run_probes(&board);
}
