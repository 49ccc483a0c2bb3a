// TFLite's kernels, on the source operators. They share no scale arithmetic and no tables with the compiler, so the two
// can disagree. The results are TFLite Micro's, and LiteRT's where Micro has no kernel, for RELU6 and for int16 RSQRT.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "formats/tflite/file/operands.h"
#include "support/context.h"
#include "support/filter_sum.h"
#include "support/status.h"

namespace markeb::reference {

struct KernelOptions {
  bool litert_rounding = false;  // FULLY_CONNECTED rounds once, as in LiteRT.
  // Called with an integer filter's sums, a part at a time.
  std::function<void(std::span<const FilterSum>)> on_sums;
  bool keeps_tables = false;
};

struct KernelResult {
  std::vector<Bytes> outputs;
  std::vector<std::pair<int, Bytes>> states;  // The new values of variable inputs, by slot.
  // A value has passed the 32 bits in which the real kernel holds it. The outputs are then no true result: they wrap
  // as that kernel's do.
  bool overflowed = false;
  std::vector<FilterSum> sums;  // The last part, which `on_sums` has not had.
  std::vector<std::vector<int32_t>>
      tables;  // If asked for: the functions inside a SOFTMAX, from their lowest argument.
};

// Whether the operator's kernel is arithmetic on single elements, with no sum over a window or an axis.
bool IsElementwise(tflite::Builtin code);

// `inputs` has the bytes of each input slot, constants included. Unsupported if there is no kernel for this operator
// with these types and scales, or if its results lack the shapes that ResultShapes gives. InvalidArgument if the values
// are outside the operator's domain, as an index out of range is.
StatusOr<KernelResult> RunKernel(const tflite::Subgraph& subgraph, const tflite::Operator& op,
                                 std::span<const ByteSpan> inputs, const KernelOptions& options = {},
                                 const Context& context = {});

// The shapes of the results for these inputs, or none if there is no rule for the operator.
StatusOr<std::vector<Shape>> ResultShapes(const tflite::Subgraph& subgraph, const tflite::Operator& op,
                                          std::span<const ByteSpan> inputs);

// A tflite::Evaluator for the operators that the compiler folds.
StatusOr<std::vector<Bytes>> FoldConstants(const tflite::Operands& operands);

}  // namespace markeb::reference
