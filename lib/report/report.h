// All that is known about a compiled model, as plain data. build.h fills it in, and the rest presents it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/program.h"
#include "schedule/summary.h"
#include "sim/estimator.h"
#include "target/target.h"

namespace markeb::report {

enum class Placement : uint8_t { kNpu, kCpu, kFolded };

struct Operator {
  int subgraph = 0;
  int index = 0;  // In the file.
  std::string kind;
  std::string name;
  Placement placement = Placement::kNpu;
  std::string reason;  // Why it is on the CPU.
  std::vector<int64_t> output_shape;
  Hwc kernel = {1, 1, 1};
  int64_t cycles = 0;
  int64_t cpu_cycles = 0;           // Rough: docs/cpu-time.md.
  std::optional<sim::Bound> bound;  // Of most of its cycles.
};

// A command that starts a kernel or a DMA.
struct Launch {
  int64_t offset = 0;  // In the stream.
  int op = -1;         // Into Report::operators.
};

struct Segment {
  int subgraph = 0;
  int64_t payload_bytes = 0;
  int64_t cycles = 0;
  int64_t baseline_cycles = 0;
  int64_t compute_cycles = 0;
  std::array<sim::PortTraffic, 2> ports;
  std::vector<Launch> launches;
};

struct Buffer : schedule::BufferSummary {
  int subgraph = 0;
};

// Of all subgraphs on one timeline, the main one first. TimelineEntry::source_op is an index into Report::operators.
struct Plan {
  std::string goal;
  std::optional<int64_t> budget_bytes;
  std::optional<int64_t> least_budget_bytes;  // Of all those that go before the goal.
  std::optional<int64_t> flash_budget_bytes;
  bool has_arena_budget = false;
  bool wants_resident_weights = false;
  std::vector<schedule::TimelineEntry> timeline;
  std::vector<Buffer> buffers;
  std::vector<schedule::CascadeSummary> cascades;
  std::vector<schedule::FrontPoint> front;  // Of the whole model, from the smallest plan to the fastest.
  std::optional<schedule::FrontPoint> worthwhile_budget;
  int64_t peak_time = 0;  // In the first subgraph that has a plan.
  int64_t macs = 0;
  int64_t raw_weight_bytes = 0;
  int64_t encoded_weight_bytes = 0;
};

struct Report : model::Program {
  std::string name;
  std::string format;                       // Of the file that was read.
  std::optional<target::Target> target;     // None for an inspected model that was never compiled.
  bool target_is_assumed = false;           // The file does not say what it was compiled for.
  std::vector<Operator> operators;          // The source's after a compile; the file's own when it is inspected.
  std::vector<Segment> segments;            // One for each stream.
  std::optional<int64_t> bare_arena_bytes;  // Region 1 of raw and bare output, if their state has another form.
  std::optional<Plan> plan;                 // Only after a compile.
  std::vector<std::string> warnings;

  int64_t Count(Placement placement) const;
  int64_t Sum(int64_t Segment::* field) const;
  int64_t Cycles() const { return Sum(&Segment::cycles); }
  int64_t CpuCycles() const;
  int64_t LongestSegmentCycles() const;
  // At the NPU's clock, which the CPU is taken to share.
  double Seconds(int64_t cycles) const;
  double TotalSeconds() const { return Seconds(Cycles()) + Seconds(CpuCycles()); }
  // The region that the budget binds, and its use.
  int SramRegion() const;
  int64_t SramBytes() const;
  // Indices into Plan::buffers of those in SRAM at the peak, largest first.
  std::vector<int> PeakBuffers() const;
  // What bounds `op`: "mac", "output", "latency", "commands", the name of a memory, or "".
  const char* BoundOf(const Operator& op) const;
};

// Models that take turns in one arena.
struct Linked {
  std::string name;
  std::vector<const Report*> models;
  model::BoardUse use;
  int64_t lasting_bytes = 0;      // Of the arena.
  int64_t saved_flash_bytes = 0;  // By storing equal constants once.
  std::vector<std::string> warnings;
};

const char* NameOf(Placement placement);
const char* NameOf(schedule::BufferKind kind);
const char* NameOf(Layout layout);

}  // namespace markeb::report
