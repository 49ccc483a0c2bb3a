// A compiled model as firmware sees it: what a compile makes, and what reading a compiled file of any format gives.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "isa/payload.h"
#include "model/tensor.h"
#include "target/target.h"

namespace markeb::model {

struct Stream {
  int subgraph = 0;
  int op = 0;      // Among the compiled subgraph's operators.
  ByteSpan bytes;  // What the driver is handed.
  isa::Payload payload;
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
  std::string resolver_method;  // "AddConv2D", or empty if TFLite Micro has no kernel.
};

struct Program : Interface {
  std::vector<Tensor> variables;  // Those that the NPU updates in place.
  std::vector<Signature> signatures;
  std::vector<Stream> streams;
  ByteSpan constants;                                 // Region 0 of the first stream.
  std::vector<std::shared_ptr<const Bytes>> storage;  // The spans point into this.

  std::array<int64_t, target::kOutputRegion + 1> region_bytes = {};
  int64_t file_bytes = 0;
  std::vector<std::string> needs;  // Of the driver and the run-time, beyond what every one gives.

  // The rest is for a file that an interpreter runs.
  int64_t unplanned_bytes = 0;      // What the tensors that it places add to the arena.
  int64_t state_bytes = 0;          // Of that, the variables that the NPU addresses by their own bases.
  int64_t fast_fallback_bytes = 0;  // What the arena holds besides, for region 2 if the driver has no fast memory.
  int64_t state_copies = 0;         // The RESHAPEs with which the CPU passes state to the NPU and back.
  std::optional<MicroArena> micro_arena;
  std::vector<RuntimeOperator> runtime_operators;

  // What a budget binds: the SRAM that the model needs beside any constants there.
  int64_t SramBytes(bool has_fast_region) const {
    return has_fast_region ? region_bytes[target::kFastRegion] : region_bytes[target::kArenaRegion] + unplanned_bytes;
  }
  // Makes the input and output regions hold the interface's tensors that lie there.
  void MeasureInterfaceRegions();
};

// What the streams themselves ask of a driver. Each completes "It needs ...".
std::vector<std::string> DriverNeeds(const Program& program);

// Whether a command stores to region 2. Some compilers declare that region, with the arena's size, and never use it.
bool WritesFastRegion(const Stream& stream);

}  // namespace markeb::model
