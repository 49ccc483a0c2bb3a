#ifndef MARKEB_SELFTEST_INTERFACE_
#define MARKEB_SELFTEST_INTERFACE_

#include <stddef.h>
#include <stdint.h>

struct ethosu_driver;

/* What a self-test returns: a pass, or the likely cause of its failure. */
enum { MARKEB_SELFTEST_PASSED, MARKEB_SELFTEST_SETUP, MARKEB_SELFTEST_CACHES, MARKEB_SELFTEST_ORDERING };

/* Zero it, and fill in what your board has. */
struct markeb_selftest {
  struct ethosu_driver* driver; /* After ethosu_init. */
  /* The model's own memory. The last two are for bare output with separate I/O regions. */
  void* arena;
  void* fast;
  void* inputs;
  void* outputs;
  /* SELFTEST_WORK_BYTES, aligned like the arena, that the NPU can read. Without them no layer is named. */
  void* work;
  /* What your firmware does to the NPU's memory before a job, such as cleaning the data cache. */
  void (*before_job)(void* memory, size_t size);
  /* Cleans and invalidates the whole data cache. Without it, caches cannot be told from other causes. */
  void (*flush_caches)(void);
  int (*print)(const char* format, ...); /* printf will do. */

  /* The test fills in the rest. */
  int inferences;            /* In a pass. */
  uint64_t estimated_cycles; /* Of one inference on the NPU. */
  int layer;                 /* The source operator that first went wrong, or -1. */
  const char* layer_name;
};

#endif
