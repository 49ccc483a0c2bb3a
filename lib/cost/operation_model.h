// The time and traffic of one operation, as a function of its block.
#pragma once

#include <array>

#include "cost/variant.h"

namespace markeb::cost {

// Bytes that cross one port.
struct Traffic {
  double map_reads = 0;
  double map_writes = 0;
  double weight_reads = 0;  // With the scales.
};

struct Breakdown {
  // Cycles of the whole operation, for each resource alone.
  double array = 0;    // With the weight decoder.
  double output = 0;   // The output stage.
  double latency = 0;  // What waiting for memory allows, however idle the bus is.
  std::array<double, 2> port = {};

  double compute = 0;  // All but the ports.
  double total = 0;
  double fill = 0;
  double drain = 0;
  double blocks = 0;
  std::array<Traffic, 2> traffic;
};

// How one axis is cut. It holds all that depends on that axis alone, so that a search computes it once.
struct Cut {
  int64_t block = 0;
  double size = 0;         // Clipped to the output.
  double count = 0;        // Of blocks.
  double micro = 0;        // Micro-blocks in a whole block,
  double last_micro = 0;   // in the last one,
  double share = 0;        // and in all of them, as a multiple of `micro`.
  double input = 0;        // Input positions that one job reads,
  double total_input = 0;  // and that all blocks read together.
};

// It refers to its arguments, which must outlive it. The block of `traversal` is ignored.
class OperationModel {
 public:
  OperationModel(const target::Target& target, const Workload& workload, const target::Blocking& traversal,
                 const Timing& timing);

  Cut CutRows(int64_t block) const;
  Cut CutColumns(int64_t block) const;
  Cut CutDepth(int64_t block) const;
  Breakdown Evaluate(const Cut& rows, const Cut& columns, const Cut& depth, bool double_buffered) const;

  // No block takes less.
  double LeastCycles() const;

 private:
  // One stream of bytes between the NPU and a memory.
  struct Flow {
    int port = 0;
    double burst_bytes = 0;
    double port_cycles_per_byte = 0;
    double channel_cycles_per_byte = 0;
    double latency = 0;
  };

  Flow FlowOf(int port, Channel channel) const;
  Cut CutAxis(int64_t block, int64_t outputs, int64_t micro) const;
  Cut CutSpatial(int64_t block, int64_t Hwc::* side, const WindowAxis& axis, const ResizeAxis& resize) const;
  double ArrayCycles(double rows, double columns, double depth) const;
  double WholeArrayCycles(const Cut& rows, const Cut& columns, const Cut& depth) const;
  // These add to the traffic, ports and latency of `result`, and return the time of one job's transfer.
  double Read(const Access& access, const Flow& flow, double bytes, double job_bytes, double columns, double depth,
              Breakdown& result) const;
  double ReadInputs(const Cut& rows, const Cut& columns, const Cut& depth, Breakdown& result) const;
  double WriteOutput(const Cut& rows, const Cut& columns, const Cut& depth, Breakdown& result) const;
  void ReadWeights(double positions, Breakdown& result) const;

  const target::Target& target_;
  const Workload& workload_;
  const Timing& timing_;
  const Variant& variant_;
  ArrayRate rate_;
  Hwc input_unit_;
  double element_cycles_ = 0;  // In the output stage.
  double job_depth_ = 0;       // If the function mixes channels.
  double elements_ = 0;        // That the output stage handles.
  double sub_kernels_ = 0;
  double weight_bytes_ = 0;
  Flow ifm_, ifm2_, ofm_, weights_, scales_;
};

Breakdown Analyse(const target::Target& target, const Workload& workload, const target::Blocking& blocking,
                  const Timing& timing);

// A U85 chain runs as one operation whose links take turns in the output stage.
Breakdown Chain(const Breakdown& links, const Breakdown& next, const Timing& timing);

struct TransferCycles {
  double latency = 0;
  double transfer = 0;  // With both memories to itself.
  std::array<double, 2> port = {};
};

// A negative port is the NPU's own table memory.
TransferCycles AnalyseDma(const target::Target& target, int source_port, int destination_port, double run_bytes,
                          double runs, const Timing& timing);

// Commands lie with the constants.
TransferCycles AnalyseCommands(const target::Target& target, double size_bytes, const Timing& timing);

// Rounded, and capped so low that sums of a million cannot overflow.
constexpr int64_t WholeNumber(double value) {
  constexpr double kCap = int64_t{1} << 42;
  return static_cast<int64_t>(value < kCap ? value + 0.5 : kCap);
}

}  // namespace markeb::cost
