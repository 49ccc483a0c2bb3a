// What a plan does with memory and time, for reports. Time counts the entries of Summary::timeline.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/geometry.h"

namespace markeb::schedule {

enum class BufferKind : uint8_t { kInput, kOutput, kVariable, kFeatureMap, kRing, kWeights };

struct BufferSummary {
  std::string name;  // The source tensor's, or that of the nearest one.
  BufferKind kind = BufferKind::kFeatureMap;
  Layout layout = Layout::kNhwc;
  int region = 0;
  int64_t offset = 0;
  int64_t size_bytes = 0;
  Range live;
  int source_op = -1;  // Of weights: the operator that reads them.
};

// One kernel, or one CPU operator.
struct TimelineEntry {
  int source_op = -1;
  bool on_cpu = false;
  int64_t stripes = 1;
};

struct CascadeSummary {
  Range time;
  int64_t stripe_rows = 0;  // Of its last kernel.
  bool bottom_up = false;
  int64_t overlap_bytes = 0;  // Shared by its input and its output.
};

struct FrontPoint {
  int64_t sram_bytes = 0;
  int64_t cycles = 0;
  int64_t total_sram_bytes = 0;  // What the board's budgets bind: all that is in SRAM, and all that is stored.
  int64_t flash_bytes = 0;
};

struct Summary {
  int64_t fast_bytes = 0;
  std::vector<TimelineEntry> timeline;
  std::vector<BufferSummary> buffers;
  std::vector<CascadeSummary> cascades;
  int64_t peak_time = 0;  // When most of the SRAM is in use.
  int64_t macs = 0;
  int64_t raw_weight_bytes = 0;
  int64_t encoded_weight_bytes = 0;
};

}  // namespace markeb::schedule
