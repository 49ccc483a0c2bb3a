#include "formats/tflite/rewrite/partial.h"

#include <algorithm>
#include <optional>

#include "formats/tflite/file/evaluators.h"
#include "formats/tflite/file/parser.h"
#include "formats/tflite/file/shapes.h"
#include "formats/tflite/import/float_table.h"

namespace markeb::tflite {
namespace {

Status SetShapes(Editor& editor, const Operator& op) {
  MARKEB_ASSIGN_OR_RETURN(const InferredShapes inferred, InferShapesAtRunTime(editor.graph(), op));
  for (size_t i = 0; i < inferred.shapes.size(); ++i) {
    const Tensor& result = editor.tensor(op.outputs[i]);
    MARKEB_RETURN_IF_ERROR(CheckShape(result, inferred.shapes[i]));
    if (result.shape != inferred.shapes[i] && result.quantization.scales.size() > 1)
      return Unsupported("tensor '%s' has a scale for each channel, and changes its shape", result.name);
  }
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    Tensor& result = editor.tensor(op.outputs[i]);
    if (i < inferred.shapes.size()) {
      result.shape = inferred.shapes[i];
      result.is_dynamic = false;
    }
    const bool changes_count =
        op.code == Builtin::kReshape && result.ElementCount() != editor.tensor(op.inputs[0]).ElementCount();
    if (result.is_dynamic || changes_count)
      return Unsupported("the shape of tensor '%s' depends on run-time values", result.name);
  }
  return OkStatus();
}

bool HasInferredShapes(Editor& editor, const Operator& op) {
  const StatusOr<InferredShapes> inferred = InferShapes(editor.graph(), op);
  return inferred.ok() && inferred->kind == InferredShapes::Kind::kInferred;
}

bool Fold(Editor& editor, const Operator& op, int64_t& budget_bytes) {
  int64_t bytes = 0;
  for (const int output : op.outputs) bytes += editor.tensor(output).ByteSize();
  const Operands operands{editor.graph(), op};
  if (op.outputs.empty() || op.inputs.empty() || bytes > budget_bytes) return false;
  if (bytes > 0 && !IsFoldable(operands)) return false;
  StatusOr<std::vector<Bytes>> results = std::vector<Bytes>(op.outputs.size());
  if (bytes > 0 && IsFloatQuantize(editor.graph(), op)) {
    results = std::vector<Bytes>{QuantizedData(operands.in(0), operands.out())};
  } else if (bytes > 0) {
    if (!HasInferredShapes(editor, op)) return false;
    results = EvaluateForCompiler(operands);
  }
  if (!results.ok()) return false;
  budget_bytes -= bytes;
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    editor.tensor(op.outputs[i]).data = editor.model().Keep(std::move((*results)[i]));
    editor.tensor(op.outputs[i]).is_constant = true;
  }
  return true;
}

// A join along the first axis that changes no value.
bool JoinsRows(Editor& editor, const Operator& op) {
  if (op.code != Builtin::kConcatenation || !OnlyMoves(op)) return false;
  const Tensor& result = editor.tensor(op.outputs[0]);
  const auto is_alike = [&](int part) {
    const Tensor& piece = editor.tensor(part);
    return piece.type == result.type && piece.quantization == result.quantization && !piece.is_sparse;
  };
  return BitsOf(result.type) >= 8 && (op.options.axis == 0 || op.options.axis == -result.rank()) &&
         std::ranges::all_of(op.inputs, is_alike);
}

std::vector<int> PartsOf(Editor& editor, int list) {
  const Operator* writer = editor.WriterOf(list);
  return writer != nullptr && JoinsRows(editor, *writer) ? writer->inputs : std::vector{list};
}

// The parts that hold those rows of a list. Nothing if that would cut a part that is no constant.
std::optional<std::vector<int>> PartsWithRows(Editor& editor, int list, Range rows) {
  std::vector<int> parts;
  int64_t first = 0;
  for (const int part : PartsOf(editor, list)) {
    const int64_t count = editor.tensor(part).shape[0];
    const Range own = {std::max<int64_t>(rows.begin - first, 0), std::min(rows.end - first, count)};
    first += count;
    if (own.empty()) continue;
    if (own.size() == count) {
      parts.push_back(part);
      continue;
    }
    Tensor cut = editor.tensor(part);
    if (!cut.is_constant || cut.is_sparse || cut.quantization.scales.size() > 1 || BitsOf(cut.type) < 8)
      return std::nullopt;
    const int64_t row_bytes = cut.ByteSize() / count;
    cut.data = cut.data.subspan(own.begin * row_bytes, own.size() * row_bytes);
    cut.shape[0] = own.size();
    parts.push_back(editor.AddTensor(std::move(cut), ""));
  }
  return parts;
}

// The parts of its result, if it only takes whole rows of a list or replaces some.
std::optional<std::vector<int>> PartsOfResult(Editor& editor, const Operator& op) {
  const bool updates = op.code == Builtin::kDynamicUpdateSlice && op.inputs.size() == 3 && op.outputs.size() == 1 &&
                       std::ranges::count(op.inputs, kNoTensor) == 0;
  if (!updates && op.code != Builtin::kSlice) return std::nullopt;
  const Tensor list = editor.tensor(op.inputs[0]);
  const Tensor result = editor.tensor(op.outputs[0]);
  const Tensor rows = updates ? editor.tensor(op.inputs[1]) : result;
  const Shape start = editor.tensor(op.inputs[updates ? 2 : 1]).Integers().value_or(Shape());
  const auto is_like_list = [&](const Tensor& tensor) {
    return tensor.type == list.type && tensor.quantization == list.quantization && tensor.rank() == list.rank() &&
           tensor.shape[0] <= list.shape[0] &&
           std::equal(list.shape.begin() + 1, list.shape.end(), tensor.shape.begin() + 1);
  };
  if (list.rank() == 0 || start.empty() || !is_like_list(rows) || !is_like_list(result)) return std::nullopt;
  const int64_t first = std::clamp<int64_t>(start[0], 0, list.shape[0] - rows.shape[0]);
  if (!updates) return PartsWithRows(editor, op.inputs[0], {first, first + rows.shape[0]});
  std::optional<std::vector<int>> parts = PartsWithRows(editor, op.inputs[0], {0, first});
  const auto rest = PartsWithRows(editor, op.inputs[0], {first + rows.shape[0], list.shape[0]});
  if (!parts || !rest || result.shape != list.shape) return std::nullopt;
  parts->push_back(op.inputs[1]);
  parts->insert(parts->end(), rest->begin(), rest->end());
  return parts;
}

}  // namespace

StatusOr<std::vector<int>> AppendPartlyEvaluated(Editor& editor, Operator op, int64_t& budget_bytes) {
  if (op.code == Builtin::kConcatenation) DropEmptyParts(editor.graph(), op);
  MARKEB_RETURN_IF_ERROR(SetShapes(editor, op));
  const std::vector<int> results = op.outputs;
  if (Fold(editor, op, budget_bytes)) return results;
  if (const Operator* writer = IsFloatQuantize(editor.graph(), op) ? editor.WriterOf(op.inputs[0]) : nullptr) {
    if (GivesBack(editor.graph(), *writer, editor.tensor(results[0]))) return writer->inputs;
  }
  if (const std::optional<std::vector<int>> parts = PartsOfResult(editor, op); parts && !parts->empty()) {
    op = StandIn(op, Builtin::kConcatenation, *parts, results[0]);
  }
  if (JoinsRows(editor, op)) {
    std::vector<int> parts;
    for (const int input : op.inputs) {
      const std::vector<int> own = PartsOf(editor, input);
      parts.insert(parts.end(), own.begin(), own.end());
    }
    if (parts.size() == 1) return parts;
    // A list that doubles in every turn would never end.
    budget_bytes -= std::ssize(parts);
    if (budget_bytes < 0) return Unsupported("its lists are too long");
    op.inputs = std::move(parts);
  }
  editor.Append(std::move(op));
  return results;
}

void CloseShapes(Editor& editor, const Operator& op, int64_t& budget_bytes) {
  const auto is_open = [&](int tensor) { return editor.tensor(tensor).is_dynamic; };
  if (std::ranges::any_of(op.outputs, is_open) && HasInferredShapes(editor, op)) SetShapes(editor, op).IgnoreError();
  // A run-time expects a model's outputs in its arena.
  const auto must_stay = [&](int tensor) { return is_open(tensor) || editor.IsOutput(tensor); };
  if (std::ranges::none_of(op.outputs, must_stay) && !HasSideEffects(editor.graph(), op))
    Fold(editor, op, budget_bytes);
}

}  // namespace markeb::tflite
