/* A core driver whose NPU is markeb's simulator. It refuses what the real one refuses. */
#include <markeb/markeb.h>
#include <stdio.h>

#include "ethosu_driver.h"

int ethosu_invoke_v3(struct ethosu_driver* driver, const void* payload, int payload_size, uint64_t* bases,
                     const size_t* sizes, int count, void* user_data) {
  markeb_memory regions[8];
  uint64_t address_bits = (uintptr_t)payload;
  (void)driver;
  (void)user_data;
  if (count > 8) return -1;
  for (int i = 0; i < count; ++i) {
    address_bits |= bases[i];
    regions[i].data = (void*)(uintptr_t)bases[i];
    regions[i].size = sizes[i];
  }
  if (address_bits % 16 != 0) {
    fputs("an address is no multiple of 16\n", stderr);
    return -1;
  }
  markeb_error* error = markeb_simulate(payload, (size_t)payload_size, regions, (size_t)count, NULL);
  if (error == NULL) return 0;
  fprintf(stderr, "%s\n", markeb_error_message(error));
  markeb_error_free(error);
  return -1;
}
