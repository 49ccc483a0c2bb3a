// A compiled model as firmware sees it: what a compile makes, and what reading a compiled file of any format gives.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "isa/payload.h"
#include "model/jobs.h"
#include "model/notes.h"
#include "model/tensor.h"
#include "target/target.h"

namespace markeb::model {

// The sizes of regions, by their numbers.
using RegionBytes = std::array<int64_t, target::kPersistentRegion + 1>;

struct Stream {
  int subgraph = 0;
  int op = 0;      // Among the compiled subgraph's operators.
  ByteSpan bytes;  // What the driver is handed.
  isa::Payload payload;
  std::optional<RegionBytes> own_regions;  // Of a delegate, which shares none with the others.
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
  int64_t resource_variables = 0;  // For which the firmware must make room.

  int64_t Total() const { return tensor_bytes + variable_bytes + runtime_bytes; }
};

// An operator of the compiled file, as an op resolver must know it.
struct RuntimeOperator {
  std::string kind;
  bool custom = false;
  std::string resolver_method;  // "AddConv2D", or empty if TFLite Micro has no kernel.
};

// All that firmware must provide for a model, in whole cache lines where it may be written.
struct BoardUse {
  int64_t arena_bytes = 0;  // Models that take turns can share this, and the next.
  int64_t fast_bytes = 0;
  int64_t own_bytes = 0;    // In the arena's memory too: an interpreter's variables and records, or regions 3 to 5.
  int64_t flash_bytes = 0;  // The file, or without an interpreter the commands and the constants.

  int64_t SramBytes(const target::Target& target) const;
  int64_t DramBytes(const target::Target& target) const;         // The arena, if it is not in SRAM.
  std::string DescribeSram(const target::Target& target) const;  // Its parts.
  // With another model, which takes turns with these.
  void Join(const BoardUse& other);
};

struct Program : Interface {
  std::vector<Tensor> variables;  // Those that the NPU updates in place.
  std::vector<Signature> signatures;
  std::vector<Stream> streams;
  ByteSpan constants;                                 // Region 0 of the first stream.
  std::vector<std::shared_ptr<const Bytes>> storage;  // The spans point into this.

  RegionBytes region_bytes = {};
  int64_t file_bytes = 0;
  std::vector<std::string> needs;  // Of the driver and the run-time, beyond what every one gives.

  Notes notes;

  // These are for firmware without an interpreter.
  bool is_bare = false;
  std::optional<Bands> bands;  // Each stream is then one band's.
  std::optional<Resident> resident;
  Stream loader;  // Of the resident weights.

  // The rest is for a file that an interpreter runs.
  int64_t unplanned_bytes = 0;      // What the tensors that it places add to the arena.
  int64_t state_bytes = 0;          // Of that, the variables that the NPU addresses by their own bases.
  int64_t fast_fallback_bytes = 0;  // What the arena holds besides, for region 2 if the driver has no fast memory.
  int64_t state_copies = 0;         // The RESHAPEs with which the CPU passes state to the NPU and back.
  int64_t state_copy_cycles = 0;
  bool is_executorch = false;
  std::optional<MicroArena> micro_arena;
  std::vector<RuntimeOperator> runtime_operators;

  // What a budget binds: the SRAM that the model needs beside any constants there.
  int64_t SramBytes(bool has_fast_region) const {
    return has_fast_region ? region_bytes[target::kFastRegion] : region_bytes[target::kArenaRegion] + unplanned_bytes;
  }
  BoardUse Use() const;
  BoardUse BareUse() const;  // Even if it is for an interpreter.
  // What lies at the input's offset: all of it, or one band.
  int64_t InputBytes(size_t index) const {
    return bands && bands->input == index ? bands->size_bytes : inputs[index].ByteSize();
  }
  // Makes regions 3 to 5 hold the tensors that lie there.
  void MeasureTensorRegions();
  // With the loader's last.
  std::vector<Stream> AllStreams() const;
};

// What the streams themselves ask of a driver. Each completes "It needs ...".
std::vector<std::string> DriverNeeds(const Program& program);

// Whether a command stores to region 2. Some compilers declare that region, with the arena's size, and never use it.
bool WritesFastRegion(const Stream& stream);

}  // namespace markeb::model
