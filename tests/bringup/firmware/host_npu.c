/* A driver whose NPU is the simulator. What it writes must start a cache line; TFLite Micro's constants need not. */
#include <markeb/markeb.h>
#include <stdio.h>
#include <stdlib.h>

#include "ethosu_driver.h"

int ethosu_invoke_v3(struct ethosu_driver* driver, const void* payload, int size, uint64_t* bases, const size_t* sizes,
                     int count, void* user_data) {
  markeb_memory regions[8];
  (void)driver, (void)user_data;
  for (int i = 0; i < count; ++i) {
    if (bases[i] == 0 || bases[i] % (i == 0 ? 16 : 32) != 0 || (uintptr_t)payload % 16 != 0) abort();
    regions[i] = (markeb_memory){(void*)(uintptr_t)bases[i], sizes[i]};
  }
  markeb_error* error = markeb_simulate(payload, (size_t)size, regions, (size_t)count, NULL);
  if (error == NULL) return 0;
  /* Every stream that a self-test makes must be free of hazards. */
  fprintf(stderr, "%s\n", markeb_error_message(error));
  abort();
}
