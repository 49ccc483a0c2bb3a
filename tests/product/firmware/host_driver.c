/* A core driver whose NPU is markeb's simulator. It refuses what any version of the real one refuses or gets wrong. */
#include <markeb/markeb.h>
#include <stdio.h>

#include "ethosu_driver.h"

enum { kCacheLineBytes = 32, kMostBases = 8 };

static int refuse(const char* reason) {
  fprintf(stderr, "%s\n", reason);
  return -1;
}

int ethosu_invoke_v3(struct ethosu_driver* driver, const void* payload, int payload_size, uint64_t* bases,
                     const size_t* sizes, int count, void* user_data) {
  markeb_memory regions[kMostBases];
  (void)user_data;
  if (count <= MARKEB_REGION_FAST) return refuse("an older driver with fast memory reads three bases");
  if (count > kMostBases) return refuse("the NPU has eight bases");
  if ((uintptr_t)payload % 16 != 0) return refuse("the commands are at no multiple of 16");
  if (driver != NULL && driver->fast_memory != NULL) {
    if (sizes[MARKEB_REGION_FAST] > driver->fast_memory_size) return refuse("the fast memory is too small");
    bases[MARKEB_REGION_FAST] = (uintptr_t)driver->fast_memory;
  }
  for (int i = 0; i < count; ++i) {
    if (bases[i] == 0) return refuse("an older driver has the whole cache invalidated for a null base");
    if ((bases[i] | sizes[i]) % kCacheLineBytes != 0) return refuse("a region shares a cache line with a neighbour");
    regions[i].data = (void*)(uintptr_t)bases[i];
    regions[i].size = sizes[i];
  }
  markeb_error* error = markeb_simulate(payload, (size_t)payload_size, regions, (size_t)count, NULL);
  if (error == NULL) return 0;
  refuse(markeb_error_message(error));
  markeb_error_free(error);
  return -1;
}

int ethosu_invoke_async(struct ethosu_driver* driver, const void* payload, int payload_size, uint64_t* bases,
                        const size_t* sizes, int count, void* user_data) {
  (void)user_data;
  if (driver->job.payload != NULL) return refuse("a job is running already");
  driver->job.payload = payload;
  driver->job.payload_size = payload_size;
  driver->job.bases = bases;
  driver->job.sizes = sizes;
  driver->job.count = count;
  return 0;
}

/* The job runs only now, so it sees all that the firmware has done since its start. */
int ethosu_wait(struct ethosu_driver* driver, bool block) {
  const void* payload = driver->job.payload;
  if (payload == NULL) return -2;
  if (!block) return 1;
  driver->job.payload = NULL;
  return ethosu_invoke_v3(driver, payload, driver->job.payload_size, driver->job.bases, driver->job.sizes,
                          driver->job.count, NULL);
}
