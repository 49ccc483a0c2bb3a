// Shape inference and constant folding over a whole model. They alternate: a folded value decides the next shape.
#include <algorithm>
#include <tuple>

#include "formats/tflite/file/evaluators.h"
#include "formats/tflite/file/parser.h"
#include "formats/tflite/file/shapes.h"

namespace markeb::tflite {
namespace {

// Folding may not grow the file by much, nor take long.
constexpr int64_t kMostFoldedGrowthBytes = 64 << 10;
constexpr int64_t kFoldingBudgetBytes = 32 << 20;

bool IsEmpty(const Tensor& tensor) { return !tensor.is_dynamic && tensor.ElementCount() == 0; }

// There is nothing of them to plan, and no NPU operation takes them.
void LeaveEmptyTensorsToRunTime(Subgraph& subgraph) {
  const auto leave = [&](const std::vector<int>& indices) {
    for (int index : indices) {
      Tensor& tensor = subgraph.tensors[index];
      if (IsEmpty(tensor) && !tensor.is_constant) tensor.is_dynamic = true;
    }
  };
  leave(subgraph.inputs);
  for (const Operator& op : subgraph.operators) leave(op.outputs);
}

class Settler {
 public:
  Settler(Model& model, Evaluator evaluator, const Context& context)
      : model_(model), evaluator_(evaluator), context_(context), settled_(model.subgraphs.size()) {}

  Status Run() {
    for (int input : model_.subgraphs[0].inputs) {
      const Tensor& tensor = model_.subgraphs[0].tensors[input];
      open_input_axes_ |= OpenAxes(tensor);
      if (OpenAxes(tensor) > 1) {
        model_.warnings.push_back(
            safe::StrFormat("input '%s' has open dimensions; it is compiled for the stored shape %s", tensor.name,
                            ShapeText(tensor.shape)));
      }
    }
    for (size_t index = 0; index < settled_.size(); ++index) MARKEB_RETURN_IF_ERROR(SettleSubgraph(index));
    for (Subgraph& subgraph : model_.subgraphs) LeaveEmptyTensorsToRunTime(subgraph);
    if (corrections_ > 1)
      first_correction_ += safe::StrFormat(" (%d stored shapes were corrected in all)", corrections_);
    if (corrections_ > 0) model_.warnings.push_back(first_correction_);
    return OkStatus();
  }

 private:
  // Recurses through calls, whose depth is limited.
  Status SettleSubgraph(size_t index) {
    if (settled_[index]) return OkStatus();
    settled_[index] = true;
    Subgraph& subgraph = model_.subgraphs[index];
    std::vector<bool> is_output(subgraph.tensors.size());
    for (int output : subgraph.outputs) is_output[output] = true;
    for (Operator& op : subgraph.operators) {
      if (op.code == Builtin::kConcatenation) DropEmptyParts(subgraph, op);
      if (op.source_index % 256 == 255) {
        MARKEB_RETURN_IF_ERROR(context_.Progress("read", 0.5 + 0.5 * op.source_index / std::ssize(subgraph.operators)));
      }
      const Status status = CalleesOf(op).empty() ? SettleOperator(subgraph, op, is_output) : SettleCall(subgraph, op);
      if (status.ok()) continue;
      return Prefixed(status, (index == 0 ? "" : safe::StrFormat("subgraph %d: ", index)) + Describe(subgraph, op));
    }
    if (evaluator_ != nullptr) DropDeadOperators(subgraph);
    return OkStatus();
  }

  Status SetShape(Tensor& tensor, const Shape& shape) {
    if (tensor.shape == shape) return OkStatus();
    MARKEB_RETURN_IF_ERROR(WithContext(CheckShape(tensor, shape), "the result '%s'", tensor.name));
    const Quantization& quantization = tensor.quantization;
    const bool keeps_scales =
        quantization.scales.size() <= 1 ||
        (quantization.axis < std::ssize(shape) && shape[quantization.axis] == std::ssize(quantization.scales));
    if (tensor.is_variable || !keeps_scales) {
      return InvalidModel("'%s' has shape %s, but the operator gives it %s", tensor.name, ShapeText(tensor.shape),
                          ShapeText(shape));
    }
    if (corrections_++ == 0) {
      first_correction_ = safe::StrFormat("tensor '%s' has the stored shape %s; using the inferred shape %s",
                                          tensor.name, ShapeText(tensor.shape), ShapeText(shape));
    }
    tensor.shape = shape;
    return OkStatus();
  }

  // Whether a shape that cannot be inferred is open in a way that a fixed batch size does not settle.
  bool StaysOpen(const Tensor& tensor) const { return (OpenAxes(tensor) & ~(open_input_axes_ & 1)) != 0; }

  Status SettleOperator(Subgraph& subgraph, const Operator& op, const std::vector<bool>& is_output) {
    MARKEB_ASSIGN_OR_RETURN(const InferredShapes inferred, InferShapes(subgraph, op));
    const Operands operands{subgraph, op};
    if (inferred.shapes.empty()) {
      const bool reads_dynamic = std::any_of(op.inputs.begin(), op.inputs.end(), [&](int input) {
        return input != kNoTensor && subgraph.tensors[input].is_dynamic;
      });
      const bool changes_count =
          op.code == Builtin::kReshape && operands.in(0).ElementCount() != operands.out().ElementCount();
      for (int output : op.outputs) {
        Tensor& tensor = subgraph.tensors[output];
        tensor.is_dynamic = changes_count || (reads_dynamic ? OpenAxes(tensor) != 0 : StaysOpen(tensor));
      }
    }
    for (size_t i = 0; i < inferred.shapes.size(); ++i)
      MARKEB_RETURN_IF_ERROR(SetShape(subgraph.tensors[op.outputs[i]], inferred.shapes[i]));
    // A run-time expects a model's outputs in its arena.
    const bool is_visible =
        std::any_of(op.outputs.begin(), op.outputs.end(), [&](int output) { return is_output[output]; });
    if (evaluator_ == nullptr || is_visible || HasSideEffects(subgraph, op)) return OkStatus();
    if (inferred.kind == InferredShapes::Kind::kInferred && IsFoldable(operands)) Fold(subgraph, op);
    const auto is_empty = [&](int output) { return IsEmpty(subgraph.tensors[output]); };
    if (inferred.kind == InferredShapes::Kind::kEmpty && std::all_of(op.outputs.begin(), op.outputs.end(), is_empty)) {
      for (int output : op.outputs) subgraph.tensors[output].is_constant = true;
    }
    return OkStatus();
  }

  void Fold(Subgraph& subgraph, const Operator& op) {
    int64_t read_bytes = 0;
    int64_t written_bytes = 0;
    for (int input : op.inputs) read_bytes += input == kNoTensor ? 0 : subgraph.tensors[input].data.size();
    for (int output : op.outputs) written_bytes += subgraph.tensors[output].ByteSize();
    if (written_bytes > read_bytes + kMostFoldedGrowthBytes || read_bytes + written_bytes > budget_bytes_) return;
    StatusOr<std::vector<Bytes>> results = evaluator_({subgraph, op});
    // What cannot be folded is left to run, and to fail there if it must.
    if (results.status().code() != error::kUnsupported) budget_bytes_ -= read_bytes + written_bytes;
    if (!results.ok()) return;
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      Tensor& tensor = subgraph.tensors[op.outputs[i]];
      tensor.data = model_.Keep(std::move((*results)[i]));
      tensor.is_constant = true;
    }
  }

  static Status CheckPassed(const Tensor& from, const Tensor& to) {
    if (from.type != to.type)
      return InvalidModel("it passes '%s' (%s) as '%s' (%s)", from.name, NameOf(from.type), to.name, NameOf(to.type));
    if (from.is_dynamic || to.is_dynamic || from.ElementCount() == to.ElementCount()) return OkStatus();
    return Unsupported(
        "it passes '%s' %s as '%s' %s; shapes that change at run time must be marked as open in the file", from.name,
        ShapeText(from.shape), to.name, ShapeText(to.shape));
  }

  // `changes` says of each of a loop's values whether its open axes may change from turn to turn.
  Status PassArguments(const Subgraph& caller, const Operator& op, int index, const std::vector<bool>& changes) {
    Subgraph& callee = model_.subgraphs[index];
    const size_t first = op.inputs.size() - callee.inputs.size();
    for (size_t i = 0; i < callee.inputs.size(); ++i) {
      const Tensor& argument = caller.tensors[op.inputs[first + i]];
      Tensor& parameter = callee.tensors[callee.inputs[i]];
      if (!settled_[index]) {
        parameter.is_dynamic =
            argument.is_dynamic || (op.code == Builtin::kWhile && changes[i] && StaysOpen(parameter));
        if (!parameter.is_dynamic) MARKEB_RETURN_IF_ERROR(SetShape(parameter, argument.shape));
      }
      MARKEB_RETURN_IF_ERROR(CheckPassed(argument, parameter));
    }
    return SettleSubgraph(index);
  }

  Status SettleCallees(const Subgraph& caller, const Operator& op, const std::vector<bool>& changes) {
    for (int index : CalleesOf(op)) MARKEB_RETURN_IF_ERROR(PassArguments(caller, op, index, changes));
    return OkStatus();
  }

  // Whether it is a loop with open axes, whose subgraphs can be settled on trial.
  bool MayCloseAxes(const Operator& op) const {
    if (op.code != Builtin::kWhile || op.options.first_subgraph == op.options.second_subgraph) return false;
    const auto calls = [](const Operator& inner) { return !CalleesOf(inner).empty(); };
    for (int index : CalleesOf(op)) {
      if (settled_[index] || std::ranges::any_of(model_.subgraphs[index].operators, calls)) return false;
    }
    const Subgraph& body = model_.subgraphs[op.options.second_subgraph];
    return std::ranges::any_of(body.inputs, [&](int input) { return StaysOpen(body.tensors[input]); });
  }

  // An open axis of a loop's value is usually the batch. It is closed if the body gives it back as it got it.
  Status SettleLoop(const Subgraph& caller, const Operator& op) {
    constexpr int kMostTrials = 3;
    Subgraph& condition = model_.subgraphs[op.options.first_subgraph];
    Subgraph& body = model_.subgraphs[op.options.second_subgraph];
    const std::tuple before(condition, body, corrections_, first_correction_);
    std::vector<bool> changes(op.inputs.size());
    for (int trial = 0; trial < kMostTrials; ++trial) {
      const Status status = SettleCallees(caller, op, changes);
      if (status.code() == error::kCancelled) return status;
      bool holds = status.ok();
      for (size_t i = 0; status.ok() && i < changes.size(); ++i) {
        const Tensor& given = body.tensors[body.inputs[i]];
        const Tensor& result = body.tensors[body.outputs[i]];
        if (changes[i] || (!result.is_dynamic && result.shape == given.shape)) continue;
        changes[i] = true;
        holds = false;
      }
      if (holds) return OkStatus();
      std::tie(condition, body, corrections_, first_correction_) = before;
      for (int index : CalleesOf(op)) settled_[index] = false;
    }
    return SettleCallees(caller, op, std::vector(op.inputs.size(), true));
  }

  Status SettleCall(Subgraph& caller, const Operator& op) {
    MARKEB_RETURN_IF_ERROR(MayCloseAxes(op) ? SettleLoop(caller, op)
                                            : SettleCallees(caller, op, std::vector(op.inputs.size(), true)));
    if (op.code == Builtin::kCallOnce) return OkStatus();
    const Subgraph& first = model_.subgraphs[op.options.first_subgraph];
    const Subgraph& second = model_.subgraphs[op.options.second_subgraph];
    const bool is_loop = op.code == Builtin::kWhile;
    const Tensor& condition = is_loop ? first.tensors[first.outputs[0]] : caller.tensors[op.inputs[0]];
    const bool is_one = condition.ElementCount() == 1 || (condition.is_dynamic && condition.ElementCount() > 0);
    if (condition.type != TensorType::kBool || !is_one) {
      return InvalidModel("its condition is %s %s; it must be one bool", NameOf(condition.type),
                          ShapeText(condition.shape));
    }
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      // A result comes from either branch, or from the loop's body or its start.
      const Tensor& one = is_loop ? second.tensors[second.inputs[i]] : first.tensors[first.outputs[i]];
      const Tensor& other = second.tensors[second.outputs[i]];
      Tensor& result = caller.tensors[op.outputs[i]];
      result.is_dynamic =
          one.is_dynamic || other.is_dynamic || (!is_loop && one.ElementCount() != other.ElementCount());
      if (!result.is_dynamic) MARKEB_RETURN_IF_ERROR(SetShape(result, one.shape));
      MARKEB_RETURN_IF_ERROR(CheckPassed(one, result));
      MARKEB_RETURN_IF_ERROR(CheckPassed(other, result));
    }
    return OkStatus();
  }

  Model& model_;
  const Evaluator evaluator_;
  const Context& context_;
  std::vector<bool> settled_;
  uint32_t open_input_axes_ = 0;
  int64_t budget_bytes_ = kFoldingBudgetBytes;
  int64_t corrections_ = 0;
  std::string first_correction_;
};

}  // namespace

bool IsFoldable(const Operands& o) {
  const Builtin code = o.op.code;
  if (code == Builtin::kShape || code == Builtin::kRank || code == Builtin::kZerosLike) return true;
  for (size_t slot = 0; slot < o.op.inputs.size(); ++slot) {
    if (o.has(slot) && (!o.in(slot).is_constant || o.in(slot).is_sparse)) return false;
    // Joining may rescale.
    const bool joins = code == Builtin::kConcatenation || code == Builtin::kPack;
    if (joins && (o.in(slot).quantization != o.out().quantization || o.options.activation != Activation::kNone))
      return false;
  }
  return true;
}

void DropEmptyParts(const Subgraph& subgraph, Operator& op) {
  const auto is_empty = [&](int input) { return input != kNoTensor && IsEmpty(subgraph.tensors[input]); };
  if (!std::all_of(op.inputs.begin(), op.inputs.end(), is_empty)) std::erase_if(op.inputs, is_empty);
}

void DropDeadOperators(Subgraph& subgraph) {
  std::vector<bool> needed(subgraph.tensors.size());
  for (int output : subgraph.outputs) needed[output] = true;
  const auto is_needed = [&](int tensor) { return needed[tensor] && !subgraph.tensors[tensor].is_constant; };
  std::vector<Operator> kept;
  for (auto op = subgraph.operators.rbegin(); op != subgraph.operators.rend(); ++op) {
    if (!HasSideEffects(subgraph, *op) && std::none_of(op->outputs.begin(), op->outputs.end(), is_needed)) {
      subgraph.folded.push_back(std::move(*op));
      continue;
    }
    for (int input : op->inputs) {
      if (input != kNoTensor) needed[input] = true;
    }
    kept.push_back(std::move(*op));
  }
  std::reverse(kept.begin(), kept.end());
  std::reverse(subgraph.folded.begin(), subgraph.folded.end());
  subgraph.operators = std::move(kept);
}

StatusOr<std::vector<Bytes>> EvaluateForCompiler(const Operands& o) {
  StatusOr<Bytes> result = ComputePlain(o);
  if (!result.ok()) return MoveElements(o);
  return std::vector<Bytes>{*std::move(result)};
}

Status SettleShapes(Model& model, Evaluator evaluator, const Context& context) {
  return Settler(model, evaluator, context).Run();
}

}  // namespace markeb::tflite
