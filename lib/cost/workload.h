// One hardware operation, reduced to what decides its legal blocks and its time.
#pragma once

#include <compare>
#include <optional>

#include "support/arithmetic.h"
#include "support/geometry.h"
#include "target/blocking.h"
#include "target/target.h"

namespace markeb::cost {

struct Access {
  DataType type = DataType::kInt8;
  Layout layout = Layout::kNhwc;
  int port = 0;             // Index into Target::memories.
  Hwc shape;                // Of the part that is really read or written; 1 along a broadcast axis.
  int64_t pixel_bytes = 0;  // From one NHWC column to the next.
  bool in_memory = true;    // False for a scalar and for a chained operand.

  auto operator<=>(const Access&) const = default;
};

struct Workload {
  Function function = Function::kSumPool;
  Window window;
  ResizeAxis resize_y;
  ResizeAxis resize_x;
  Access ifm;
  std::optional<Access> ifm2;
  Access ofm;  // Its shape is the result's, before `order`.
  StoreOrder order = StoreOrder::kHwc;
  bool wide_accumulator = false;  // 40 bits on the U55, 48 on the U85.
  bool scales_operands = false;   // An ADD or SUB that needs a 32-bit operand scale.
  bool clamps = false;            // To less than the type's range.
  Lookup lookup = Lookup::kNone;

  int64_t weight_bytes = 0;  // Encoded. Read again, with the scales, for every block position in H and W.
  // What the other order adds, while that is still to be chosen. It may be negative.
  int64_t part_kernel_extra_bytes = 0;
  int64_t scale_bytes = 0;
  int weight_port = 0;
  target::WeightFormat weight_format;
  double zero_weight_share = 0;
  int64_t block_depth = 0;  // If the weights are in order already: for blocks of this depth, taken depth first.

  auto operator<=>(const Workload&) const = default;
};

}  // namespace markeb::cost
