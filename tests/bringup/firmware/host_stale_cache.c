/* A bare self-test whose outputs are behind a cache that is never invalidated after a job. The cache's one line is a
 * page, which is filled when the CPU first touches it after a flush. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "ethosu_driver.h"
#include "net_bare_selftest.h"

enum { kLineBytes = 1 << 16 };

int __real_ethosu_invoke_v3(struct ethosu_driver*, const void*, int, uint64_t*, const size_t*, int, void*);

static uint8_t outputs[kLineBytes] __attribute__((aligned(NET_ALIGNMENT)));
static uint8_t as_filled[kLineBytes];
static uint8_t* line;
static volatile sig_atomic_t is_filled;

static void fill_line(int signal_number) {
  if (is_filled) signal(signal_number, SIG_DFL);
  mprotect(line, kLineBytes, PROT_READ | PROT_WRITE);
  memcpy(line, memcpy(as_filled, outputs, kLineBytes), kLineBytes);
  is_filled = 1;
}

static void flush_line(void) {
  if (is_filled && memcmp(line, as_filled, kLineBytes) != 0) memcpy(outputs, line, kLineBytes);
  mprotect(line, kLineBytes, PROT_NONE);
  is_filled = 0;
}

int __wrap_ethosu_invoke_v3(struct ethosu_driver* driver, const void* payload, int size, uint64_t* bases,
                            const size_t* sizes, int count, void* user_data) {
  bases[NET_OUTPUT0_REGION] = (uintptr_t)outputs;
  return __real_ethosu_invoke_v3(driver, payload, size, bases, sizes, count, user_data);
}

int main(void) {
  static struct ethosu_driver driver;
  static uint8_t arena[NET_ARENA_BYTES] __attribute__((aligned(NET_ALIGNMENT)));
  static uint8_t inputs[NET_INPUT_REGION_BYTES] __attribute__((aligned(NET_ALIGNMENT)));
  line = mmap(NULL, kLineBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, fill_line);
  struct markeb_selftest test = {.driver = &driver,
                                 .arena = arena,
                                 .inputs = inputs,
                                 .outputs = line,
                                 .flush_caches = flush_line,
                                 .print = printf};
  return net_selftest(&test);
}
