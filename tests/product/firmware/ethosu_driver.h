/* The part of the interface of Arm's core driver that markeb's C output uses. */
#ifndef ETHOSU_DRIVER_H_
#define ETHOSU_DRIVER_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NULL stands for a driver without fast memory. */
struct ethosu_driver {
  void* fast_memory;
  size_t fast_memory_size;
  /* The job that has been started. As in Arm's driver, the arrays are not copied. */
  struct {
    const void* payload;
    int payload_size;
    uint64_t* bases;
    const size_t* sizes;
    int count;
  } job;
};

int ethosu_invoke_v3(struct ethosu_driver* driver, const void* payload, int payload_size, uint64_t* bases,
                     const size_t* sizes, int count, void* user_data);
int ethosu_invoke_async(struct ethosu_driver* driver, const void* payload, int payload_size, uint64_t* bases,
                        const size_t* sizes, int count, void* user_data);
int ethosu_wait(struct ethosu_driver* driver, bool block);

#endif
