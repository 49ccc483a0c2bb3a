// One hardware operation with real addresses, in terms that hold for every NPU.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "support/arithmetic.h"
#include "support/geometry.h"
#include "target/blocking.h"

namespace markeb::lowering {

struct Span {
  int region = 0;
  int64_t offset = 0;
  int64_t size_bytes = 0;
};

struct FeatureMap {
  DataType type = DataType::kInt8;
  Layout layout = Layout::kNhwc;
  Hwc shape;  // Of the part that is really read or written, as stored; 1 along a broadcast axis.
  int region = 0;
  int64_t base = 0;
  // In bytes. For an output on the U55, stride_y and stride_x may be negative.
  int64_t stride_y = 0;
  int64_t stride_x = 0;
  int64_t stride_c = 0;
  // A ring of bricks may wrap once: the rows from `wrap_row` on start at `wrap_base`. 0 means no wrap.
  int64_t wrap_row = 0;
  int64_t wrap_base = 0;
  // U85: the chaining buffer that takes the place of memory.
  std::optional<int> chain_buffer;
};

struct Operand {
  FeatureMap map;
  InputStage stage;
  std::optional<int32_t> scalar;  // Stands for every element; `map` then gives only the type.
};

struct KernelOperation {
  Function function = Function::kSumPool;
  Window window;  // With exactly the padding that this operation's windows touch.
  ResizeAxis resize_y;
  ResizeAxis resize_x;
  Operand ifm;  // Of an elementwise operation: has the result's shape.
  std::optional<Operand> ifm2;
  bool reversed_operands = false;  // IFM2 is the function's first operand.
  Hwc shape;                       // Of the result, before `order`.
  FeatureMap ofm;
  StoreOrder order = StoreOrder::kHwc;  // U85 only.
  const OutputStage* stage = nullptr;
  Span table;  // Where TableImage(*stage) lies among the constants; empty if the stage needs none.

  target::Blocking blocking;
  target::WeightFormat weight_format;
  bool narrow_accumulator = false;  // U85: 32 bits even for 16-bit input, so that the records hold 31-bit multipliers.
  std::vector<Span> weights;        // One for each stream.
  std::vector<Span> scales;         // One for each core.
};

struct CopyOperation {
  Span source;
  Span destination;
};

// U85: for each of `count` indices, moves a row of `row_bytes` from (gather) or to (scatter) the indexed row.
struct IndexedCopyOperation {
  bool scatter = false;
  Span source;
  Span destination;
  Span indices;
  DataType index_type = DataType::kInt32;
  int64_t count = 0;
  int64_t row_bytes = 0;
};

// Loads a table ahead of the operation that needs it.
struct TableOperation {
  const OutputStage* stage = nullptr;
  Span table;
  int64_t offset = 0;  // In the table memory.
};

using NpuOperation = std::variant<KernelOperation, CopyOperation, IndexedCopyOperation, TableOperation>;

}  // namespace markeb::lowering
