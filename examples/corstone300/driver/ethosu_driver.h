/* A small driver for all three families of NPU, with the calls of Arm's core driver that markeb's C output uses. It is
 * for the emulator: it does not set the AXI limits, and knows nothing of caches, power or threads. */
#ifndef ETHOSU_DRIVER_H_
#define ETHOSU_DRIVER_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ethosu_driver {
  volatile uint32_t* registers;
  uint32_t access;
  const void* fast_memory;
  size_t fast_memory_size;
  uint32_t region_ports; /* REGIONCFG. */
  bool is_busy;
  volatile bool has_ended;
};

/* Those that return an int give 0 on success. */
int ethosu_init(struct ethosu_driver* driver, void* registers, const void* fast_memory, size_t fast_memory_size,
                uint32_t is_secure, uint32_t is_privileged);
void ethosu_irq_handler(struct ethosu_driver* driver);

int ethosu_invoke_v3(struct ethosu_driver* driver, const void* payload, int payload_size, uint64_t* bases,
                     const size_t* sizes, int count, void* user_data);
int ethosu_invoke_async(struct ethosu_driver* driver, const void* payload, int payload_size, uint64_t* bases,
                        const size_t* sizes, int count, void* user_data);
/* Unless it blocks, it returns 1 while the job runs. */
int ethosu_wait(struct ethosu_driver* driver, bool blocks);

#ifdef __cplusplus
}
#endif

#endif
