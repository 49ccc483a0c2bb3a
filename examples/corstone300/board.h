/* The Corstone-300. Standard input and output, files and the exit status go through semihosting. */
#ifndef BOARD_H_
#define BOARD_H_

#include <stddef.h>

#include "ethosu_driver.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Other variables are in the DTCM, which the NPU cannot reach. These are not zeroed. */
#define BOARD_SRAM __attribute__((section(".bss.sram"), aligned(32)))

/* Returns NULL on failure. */
struct ethosu_driver* board_start_npu(void* fast_memory, size_t fast_memory_size);
/* As printf, to the UART. */
int board_print(const char* format, ...) __attribute__((format(printf, 1, 2)));

#ifdef __cplusplus
}
#endif

#endif
