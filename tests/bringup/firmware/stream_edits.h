/* Ways to spoil a copy of a payload. */
#ifndef STREAM_EDITS_H_
#define STREAM_EDITS_H_

#include <stdbool.h>
#include <stdint.h>

enum { kHeaderWords = 8, kLastKernelCode = 0x006, kDmaStart = 0x010, kDmaWait = 0x011, kKernelWait = 0x012 };
enum { kOutputZeroPoint = 0x118 };

static inline uint32_t code_of(const uint32_t* command) { return *command & 0xFFFF; }
static inline uint32_t* next_command(uint32_t* command) { return command + ((*command & 0x4000) != 0 ? 2 : 1); }
static inline bool starts_kernel(const uint32_t* command) {
  return code_of(command) > 1 && code_of(command) <= kLastKernelCode;
}

#endif
