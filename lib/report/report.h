// All that is known about a compiled model, as plain data. The other files of this module only present it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "schedule/summary.h"
#include "sim/estimator.h"
#include "target/target.h"

namespace markeb::report {

inline constexpr int kNoRegion = -1;

struct Tensor {
  std::string name;
  std::string type;  // "int8"
  std::vector<int64_t> shape;
  int64_t element_bytes = 0;
  int64_t size_bytes = 0;
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int region = kNoRegion;
  int64_t offset = 0;

  int64_t zero_point() const { return zero_points.empty() ? 0 : zero_points[0]; }
};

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

// The arena that TFLite Micro needs, by its parts.
struct MicroArena {
  int64_t tensor_bytes = 0;    // Planned ones, and those that the run-time places.
  int64_t variable_bytes = 0;  // Those that the run-time places.
  int64_t runtime_bytes = 0;   // The interpreter's own data on a 32-bit CPU.
  int64_t runtime_bytes_64_bit = 0;

  int64_t Total() const { return tensor_bytes + variable_bytes + runtime_bytes; }
};

// An operator of the compiled file, as an op resolver must know it.
struct RuntimeOperator {
  std::string kind;
  bool custom = false;

  auto operator<=>(const RuntimeOperator&) const = default;
};

struct Buffer : schedule::BufferSummary {
  int subgraph = 0;
};

// Of all subgraphs on one timeline, the main one first. TimelineEntry::source_op is an index into Report::operators.
struct Plan {
  std::string goal;
  std::optional<int64_t> budget_bytes;
  std::vector<schedule::TimelineEntry> timeline;
  std::vector<Buffer> buffers;
  std::vector<schedule::CascadeSummary> cascades;
  std::vector<schedule::FrontPoint> front;  // That of the subgraph that was planned last, as is the peak.
  int64_t peak_time = 0;
  int64_t macs = 0;
  int64_t raw_weight_bytes = 0;
  int64_t encoded_weight_bytes = 0;
};

// A named entry point.
struct Signature {
  struct Entry {
    std::string alias;  // Empty if the signature leaves the tensor out.
    Tensor tensor;
  };

  std::string key;
  int subgraph = 0;
  std::vector<Entry> inputs;  // All of the subgraph's, in its order.
  std::vector<Entry> outputs;
};

struct Report {
  std::string name;
  std::string format;                    // Of the file that was read: "tflite", "tosa" or "raw".
  std::optional<target::Target> target;  // None for an inspected model that was never compiled.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Signature> signatures;
  std::vector<Tensor> variables;    // Those that the NPU updates in place.
  std::vector<Operator> operators;  // The source's after a compile; the file's own when it is inspected.
  std::vector<RuntimeOperator> runtime_operators;
  std::vector<Segment> segments;

  std::array<int64_t, 5> region_bytes = {};
  int64_t unplanned_bytes = 0;      // What the tensors that the run-time places add to the arena.
  int64_t state_bytes = 0;          // Of that, the variables that the NPU addresses by their own bases.
  int64_t fast_fallback_bytes = 0;  // What the arena holds besides, for region 2 if the driver has no fast memory.
  std::optional<int64_t> bare_arena_bytes;  // Region 1 of raw and bare output, if their state has another form.
  int64_t state_copies = 0;                 // The RESHAPEs with which the CPU passes state to the NPU and back.
  int64_t file_bytes = 0;
  MicroArena micro_arena;

  std::optional<Plan> plan;        // Only after a compile.
  std::vector<std::string> needs;  // Of the driver and the run-time, beyond what every one gives.
  std::vector<std::string> warnings;

  int64_t Count(Placement placement) const;
  int64_t Sum(int64_t Segment::* field) const;
  int64_t Cycles() const { return Sum(&Segment::cycles); }
  double Seconds() const;
  // The region that the budget binds, and the SRAM that the model needs beside any constants there.
  int SramRegion() const;
  int64_t SramBytes() const;
  // Indices into Plan::buffers of those in SRAM at the peak, largest first.
  std::vector<int> PeakBuffers() const;
  // What bounds `op`: "mac", "output", "latency", "commands", the name of a memory, or "".
  const char* BoundOf(const Operator& op) const;
};

const char* NameOf(Placement placement);
const char* NameOf(schedule::BufferKind kind);
const char* NameOf(Layout layout);

}  // namespace markeb::report
