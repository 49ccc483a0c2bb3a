#include "probes.h"

#include "ethosu_driver.h"
#include "pmu_ethosu.h"

struct probe {
  int (*run)(struct markeb_selftest* test);
  const char* row;
};

#define PROBE_ENTRY(name, NAME, row) {name##_selftest, row},
static const struct probe kProbes[] = {FOR_EACH_PROBE(PROBE_ENTRY)};

static void start_counting(struct ethosu_driver* driver) {
  ETHOSU_PMU_Enable(driver);
  ETHOSU_PMU_Set_EVTYPER(driver, 0, ETHOSU_PMU_NPU_ACTIVE);
  ETHOSU_PMU_CNTR_Enable(driver, ETHOSU_PMU_CNT1_Msk);
  ETHOSU_PMU_EVCNTR_ALL_Reset(driver);
}

static bool probe_passes(const struct probe* probe, const struct markeb_selftest* board) {
  struct markeb_selftest test = *board;
  test.print = NULL;
  start_counting(board->driver);
  const bool passes = probe->run(&test) == MARKEB_SELFTEST_PASSED;
  const unsigned long cycles = ETHOSU_PMU_Get_EVCNTR(board->driver, 0);
  ETHOSU_PMU_Disable(board->driver);
  if (passes) {
    board->print("pass    %8lu  %9lu  %s\n", cycles / test.inferences, (unsigned long)test.estimated_cycles,
                 probe->row);
    return true;
  }
  board->print("FAIL    %8s  %9lu  %s\n", "", (unsigned long)test.estimated_cycles, probe->row);
  /* Once more, to tell why. */
  test = *board;
  (void)probe->run(&test);
  return false;
}

int run_probes(const struct markeb_selftest* board) {
  const int count = sizeof kProbes / sizeof kProbes[0];
  int failures = 0;
  board->print("Result  Measured  Estimated  Probe (NPU cycles for one inference)\n");
  for (int i = 0; i < count; ++i) failures += !probe_passes(&kProbes[i], board);
  board->print("%d of %d probes passed.\n", count - failures, count);
  return failures;
}
