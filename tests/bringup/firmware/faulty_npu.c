#include "faulty_npu.h"

#include <stdlib.h>
#include <string.h>

#include "ethosu_driver.h"
#include "stream_edits.h"

#define NPU_MEMORY __attribute__((section(".bss.sram"), aligned(32)))

int __real_ethosu_invoke_v3(struct ethosu_driver*, const void*, int, uint64_t*, const size_t*, int, void*);

static const char* fault = "none";
static int fault_number;
static int jobs;
static void* cached;
static unsigned cached_size;
static uint8_t behind_cache[1 << 16] NPU_MEMORY;
static uint32_t spoilt[1 << 17] NPU_MEMORY;

void give_npu_fault(const char* kind, int number) {
  fault = kind;
  fault_number = number;
}

static bool has_fault(const char* kind) { return strcmp(fault, kind) == 0; }

void set_cached_arena(void* arena, unsigned size) {
  cached = arena;
  cached_size = size;
}

void flush_caches(void) {
  if (has_fault("cache")) memcpy(behind_cache, cached, cached_size);
}

static const void* with_kernel_skipped(const void* payload, int size) {
  bool has_waited = true;
  int kernels = 0;
  if ((size_t)size > sizeof spoilt) abort();
  memcpy(spoilt, payload, size);
  for (uint32_t* command = spoilt + kHeaderWords; command < spoilt + size / 4; command = next_command(command)) {
    if (!starts_kernel(command) && *command != kDmaStart) continue;
    if (starts_kernel(command) && kernels++ == fault_number && (has_fault("dead") || !has_waited))
      *command = kKernelWait;
    has_waited = command[1] == kKernelWait || command[1] == kDmaWait;
  }
  return spoilt;
}

static const void* with_chains_spoilt(const void* payload, int size) {
  bool is_chained = false;
  memcpy(spoilt, payload, size);
  for (uint32_t* command = spoilt + kHeaderWords; command < spoilt + size / 4; command = next_command(command)) {
    if (is_chained && code_of(command) == kOutputZeroPoint) *command ^= 1 << 16;
    if (starts_kernel(command)) is_chained = command[1] != kKernelWait;
  }
  return spoilt;
}

int __wrap_ethosu_invoke_v3(struct ethosu_driver* driver, const void* payload, int size, uint64_t* bases,
                            const size_t* sizes, int count, void* user_data) {
  if (has_fault("once") && jobs++ == fault_number) return 0;
  if (has_fault("dead") || has_fault("race")) payload = with_kernel_skipped(payload, size);
  if (has_fault("chain")) payload = with_chains_spoilt(payload, size);
  if (has_fault("cache")) bases[1] = (uintptr_t)behind_cache;
  const int status = __real_ethosu_invoke_v3(driver, payload, size, bases, sizes, count, user_data);
  if (has_fault("cache")) memcpy(cached, behind_cache, cached_size);
  return status;
}
