// The second level: hardware operations over views of storage, in execution order.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ir/graph.h"
#include "support/arithmetic.h"
#include "support/geometry.h"
#include "support/id.h"

namespace markeb::packing {

using StorageId = Id<struct StorageTag>;

enum class Role : uint8_t {
  kInternal,  // Never leaves one command stream, so its layout is free and it need not exist whole.
  kDeclared,  // A tensor of the output file.
  kVariable,
  kConstant,
};

struct Address {
  int region = 0;
  int64_t offset = 0;
};

// An array of bytes that any number of values are views of.
struct Storage {
  ir::ValueId value;  // The one it was made for.
  ir::Type type;
  Role role = Role::kInternal;
  int64_t size_bytes = 0;
  std::shared_ptr<const Bytes> data;  // Of a constant.
  std::optional<Address> fixed;       // In a region that the run-time lays out, not the scheduler.

  // The map that it is cut into rows by, which covers it exactly.
  Hwc shape;
  int64_t element_bytes = 1;
  bool bricks_allowed = false;  // Every view of it can be addressed in bricks.

  int64_t RowBytes(Layout layout) const { return RowBytes(layout, shape.c); }
  int64_t RowBytes(Layout layout, int64_t channels) const {
    return shape.w * (layout == Layout::kBricks ? RoundUp(channels, kBrickDepth) : channels) * element_bytes;
  }
};

// Element (y, x, c) is at offset + y * stride_y + x * stride_x + c * SizeOf(type) in the storage's dense bytes.
struct View {
  StorageId storage;
  DataType type = DataType::kInt8;
  Hwc shape;  // 1 along an axis that is broadcast.
  int64_t offset = 0;
  int64_t stride_y = 0;
  int64_t stride_x = 0;

  int64_t OffsetOf(const Hwc& at) const { return offset + at.h * stride_y + at.w * stride_x + at.c * SizeOf(type); }
  bool operator==(const View&) const = default;
};

// Storage, region, scale and zero point travel together, so reordering operands cannot separate them.
struct Operand {
  View view;
  InputStage stage;
  std::optional<int32_t> scalar;  // Stands for every element. The view then has no storage.
};

// An elementwise operation that takes the result so far without it touching memory.
struct Link {
  Function function = Function::kAdd;
  DataType input_type = DataType::kInt8;
  InputStage input_stage;
  int other = -1;                  // Index in Kernel::inputs of its other operand, if it is binary.
  bool reversed_operands = false;  // The other operand comes first.
  const OutputStage* stage = nullptr;
};

// A matrix product that runs as a convolution. Its second operand holds each core's scale records, and then each core's
// weights.
struct StreamedWeights {
  int64_t block_depth = 0;  // That their order assumes.
  int64_t record_bytes = 0;
  int64_t weight_bytes = 0;
};

// All but the first and the last are kinds of DMA.
enum class Engine : uint8_t { kNpu, kCopy, kGather, kScatter, kCpu };

struct Kernel {
  Engine engine = Engine::kNpu;
  Function function = Function::kSumPool;
  Window window;
  ResizeAxis resize_y;
  ResizeAxis resize_x;
  Hwc shape;  // Of the result, before `order`.

  std::vector<Operand> inputs;     // IFM, IFM2 if there is one, then the links' operands.
  bool reversed_operands = false;  // IFM2 is the function's first operand.
  std::vector<View> outputs;       // Only a CPU operator has other than one.
  StoreOrder order = StoreOrder::kHwc;

  // These point into the graph, which outlives its kernels.
  const OutputStage* stage = nullptr;
  const Filter* filter = nullptr;
  int64_t first_channel = 0;  // Of the filter.
  std::optional<StreamedWeights> streamed;
  std::vector<Link> links;
  int source_op = -1;

  const View& output() const { return outputs.front(); }
  size_t OwnInputCount() const { return IsBinary(function) || function == Function::kMatMul ? 2 : 1; }
};

// One operator of the output file: a CPU operator, or one command stream.
struct Segment {
  Range kernels;  // May be empty: a run of reshapes needs no command.
  ir::NodeId cpu_node;
  std::vector<ir::ValueId> inputs;
  std::vector<ir::ValueId> outputs;
};

struct Declared {
  ir::ValueId value;
  StorageId storage;  // Which it fills exactly.
  // With separate I/O regions, the run-time copies a value in and out for each stream, and this holds for one only.
  std::optional<int> segment;
};

// An image that arrives a band of rows at a time, with the one kernel that reads it, from top to bottom. Its memory is
// a window: the rows that are kept from earlier bands, and then the newest band.
struct BandedInput {
  StorageId storage;
  int64_t reader = 0;  // Among the kernels.
  int64_t band_rows = 0;
  int64_t kept_rows = 0;
  StorageId copy;  // What the reader writes, if it only copies the image for others.
};

struct PackedGraph {
  std::vector<Storage> storages;
  std::vector<Kernel> kernels;
  std::vector<Segment> segments;
  std::vector<Declared> declared;
  std::vector<StorageId> inputs;
  std::vector<StorageId> outputs;
  std::optional<BandedInput> banded;

  const Storage& storage(StorageId id) const { return storages[id.index]; }
  bool IsBanded(StorageId id) const { return banded && banded->storage == id; }
  // Such a kernel must see each row once, so its channels cannot be cut.
  bool ReadsBands(int64_t kernel) const { return banded && banded->reader == kernel; }
};

}  // namespace markeb::packing
