/* Runs a bare self-test on the PC. The arguments are those of give_npu_fault. */
#include <stdio.h>
#include <stdlib.h>

#include "ethosu_driver.h"
#include "faulty_npu.h"
#include "net_bare_selftest.h"

/* Of exactly that size, so that the sanitizer sees an overrun. */
static void* allocate(size_t size) { return size > 0 ? aligned_alloc(NET_ALIGNMENT, size) : NULL; }

int main(int count, char** words) {
  static struct ethosu_driver driver;
  static struct markeb_selftest test;
  if (count != 3) return -1;
  give_npu_fault(words[1], atoi(words[2]));
  test.driver = &driver;
  test.print = printf;
  test.arena = allocate(NET_ARENA_BYTES);
  test.work = allocate(NET_SELFTEST_WORK_BYTES);
#ifdef NET_FAST_BYTES
  test.fast = allocate(NET_FAST_BYTES);
#endif
#ifdef NET_INPUT_REGION_BYTES
  test.inputs = allocate(NET_INPUT_REGION_BYTES);
  test.outputs = allocate(NET_OUTPUT_REGION_BYTES);
#endif
  return net_selftest(&test);
}
