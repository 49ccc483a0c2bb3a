// The shapes of operators' results, and the index arithmetic that decides them.
#pragma once

#include <optional>
#include <vector>

#include "formats/tflite/file/model.h"
#include "support/status.h"

namespace markeb::tflite {

struct InferredShapes {
  enum class Kind : uint8_t {
    kInferred,
    kUnknownOperator,  // There is no rule here, so the file is trusted.
    kNeedsValues,      // A parameter that decides the shape is not constant.
    kEmpty,            // An input or every output has no elements.
  };
  Kind kind = Kind::kInferred;
  std::vector<Shape> shapes;  // One for each output, or none where the file is trusted.
};

// Checks the operator's inputs against each other and its options. A contradiction is InvalidModel.
StatusOr<InferredShapes> InferShapes(const Subgraph& subgraph, const Operator& op);

// The same while a model runs, when every input has its values: the rules then apply to empty tensors too.
StatusOr<InferredShapes> InferShapesAtRunTime(const Subgraph& subgraph, const Operator& op);

// The indices begin, begin + step, ... along one axis of the input. `step` may be negative.
struct AxisRange {
  int64_t begin = 0;
  int64_t step = 1;
  int64_t count = 0;
};

struct ResolvedSlice {
  std::vector<AxisRange> ranges;  // One for each axis of the input.
  Shape shape;                    // The counts, with shrunk axes dropped and new ones added.
};

// What a SLICE or STRIDED_SLICE reads, with masks and negative indices resolved. Unsupported if its bounds are not
// constant.
StatusOr<ResolvedSlice> ResolveSlice(const Subgraph& subgraph, const Operator& op);

}  // namespace markeb::tflite
