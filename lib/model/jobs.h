// The ways in which firmware without an interpreter runs one inference as more than one job of the driver.
#pragma once

#include <cstdint>

namespace markeb::model {

// What the interpreter and the driver take to start one and to wait for it: docs/cpu-time.md.
inline constexpr int64_t kJobCpuCycles = 1550;

// One input arrives in bands, each written to the same place, with a job for each. The last band may be shorter.
struct Bands {
  int input = 0;
  int64_t rows = 0;
  int64_t size_bytes = 0;
  int64_t count = 0;
};

// Weights that a job of its own loads once, and that stay in SRAM.
struct Resident {
  int region = 0;
  int64_t offset = 0;
  int64_t size_bytes = 0;
};

}  // namespace markeb::model
