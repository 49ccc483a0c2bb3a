#include "formats/tflite/rewrite/loops.h"

#include <algorithm>
#include <tuple>

#include "formats/tflite/file/parser.h"
#include "formats/tflite/rewrite/partial.h"
#include "model/layer.h"

namespace markeb::tflite {
namespace {

// Over all of a model's loops. The first counts those that are computed while compiling, and the second the others.
constexpr int64_t kMostCopies = 400'000;
constexpr int64_t kMostOperators = 50'000;

class Unroller {
 public:
  Unroller(Editor& editor, Unrolling& found, int64_t& copies, const Context& context)
      : editor_(editor), found_(found), copies_(copies), context_(context) {}

  // After a refusal nothing has changed.
  Status Unroll(const Operator& loop) {
    const Editor::Mark mark = editor_.mark();
    const StatusOr<std::vector<int>> results = CopyLoop(loop);
    Status status = results.status();
    if (status.ok() && !has_integer_work_)
      status = Unsupported("its body computes nothing on quantised data, so the NPU would gain no work");
    if (!status.ok()) {
      editor_.RollBack(mark);
      return status;
    }
    for (size_t i = 0; i < results->size(); ++i) editor_.Forward((*results)[i], loop.outputs[i], loop);
    for (const auto& [subgraph, runs] : runs_) {
      found_.runs[subgraph] += runs;
      for (Operator op : Everything(subgraph)) {
        op.inputs = op.outputs = op.intermediates = {};
        editor_.graph().folded.push_back(std::move(op));
      }
    }
    return OkStatus();
  }

 private:
  const Subgraph& Callee(int index) { return editor_.model().subgraphs[index]; }

  // Its operators, and then those that the reader folded.
  const std::vector<Operator>& Everything(int subgraph) {
    const auto [entry, is_new] = traced_.try_emplace(subgraph);
    for (const auto* operators : {&Callee(subgraph).operators, &Callee(subgraph).folded}) {
      for (size_t i = 0; is_new && i < operators->size(); ++i)
        entry->second.push_back(Traced(editor_.model(), subgraph, (*operators)[i]));
    }
    return entry->second;
  }

  StatusOr<std::vector<int>> CopyLoop(const Operator& loop) {
    std::vector<int> values = loop.inputs;
    for (const int value : values) {
      if (editor_.tensor(value).is_dynamic)
        return Unsupported("the shape of tensor '%s' depends on run-time values", editor_.tensor(value).name);
    }
    for (;;) {
      MARKEB_ASSIGN_OR_RETURN(const std::vector<int> condition, CopyCall(loop.options.first_subgraph, values, loop));
      const Tensor& holds = editor_.tensor(condition[0]);
      if (!holds.is_constant || holds.data.size() != 1) return Unsupported("its number of turns depends on the data");
      if (holds.data[0] == 0) return values;
      if (runs_[loop.options.second_subgraph] == model::kMostTurns)
        return Unsupported("it has more than %d turns", model::kMostTurns);
      MARKEB_RETURN_IF_ERROR(context_.Progress("importing", 0));
      MARKEB_ASSIGN_OR_RETURN(values, CopyCall(loop.options.second_subgraph, values, loop));
    }
  }

  // A call copies bytes, whatever the scales of the two tensors.
  int Passed(int argument, const Tensor& parameter, const std::string& suffix, const Operator& loop) {
    const Tensor& given = editor_.tensor(argument);
    const bool has_shape = parameter.is_dynamic || given.shape == parameter.shape;
    if (has_shape && given.quantization == parameter.quantization) return argument;
    return editor_.Forward(argument, editor_.AddTensor(parameter, suffix), loop);
  }

  // Returns the results.
  StatusOr<std::vector<int>> CopyCall(int subgraph, const std::vector<int>& arguments, const Operator& loop) {
    const Subgraph& callee = Callee(subgraph);
    const std::string suffix = safe::StrFormat("/%d.%d", subgraph, found_.runs[subgraph] + runs_[subgraph]++);
    std::map<int, int> copies;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Tensor& parameter = callee.tensors[callee.inputs[i]];
      if (!parameter.is_dynamic && parameter.ElementCount() != editor_.tensor(arguments[i]).ElementCount())
        return Unsupported("the shape of tensor '%s' changes from turn to turn", parameter.name);
      copies[callee.inputs[i]] = Passed(arguments[i], parameter, suffix, loop);
    }
    const auto copy_of = [&](int tensor) {
      if (tensor == kNoTensor || copies.contains(tensor)) return tensor == kNoTensor ? tensor : copies[tensor];
      // The turns share their constants, so that weights are stored once.
      const auto [constant, is_new] = constants_.try_emplace({subgraph, tensor});
      if (is_new) constant->second = editor_.AddTensor(callee.tensors[tensor], "");
      return constant->second;
    };
    copies_ += std::ssize(arguments);
    for (size_t step = 0; step < callee.operators.size(); ++step) {
      Operator op = Everything(subgraph)[step];
      MARKEB_RETURN_IF_ERROR(CheckCopyable(callee, op));
      std::ranges::transform(op.inputs, op.inputs.begin(), copy_of);
      const std::vector<int> own = op.outputs;
      MARKEB_ASSIGN_OR_RETURN(const std::vector<int> results, CopyOperator(callee, std::move(op), suffix));
      for (size_t i = 0; i < own.size(); ++i) copies[own[i]] = results[i];
    }
    std::vector<int> results;
    for (const int output : callee.outputs) results.push_back(copy_of(output));
    return results;
  }

  Status CheckCopyable(const Subgraph& callee, const Operator& op) {
    copies_ += 1 + std::ssize(op.inputs) / 4 + std::ssize(op.outputs) / 4;
    if (copies_ > kMostCopies || std::ssize(editor_.graph().operators) > kMostOperators)
      return Unsupported("its turns have more than %d operators in all", kMostOperators);
    const auto is_special = [&](int tensor) {
      return tensor != kNoTensor && callee.tensors[tensor].quantization.has_details;
    };
    if ((op.code == Builtin::kWhile || !HasSideEffects(callee, op)) && op.intermediates.empty() &&
        std::ranges::none_of(op.inputs, is_special) && std::ranges::none_of(op.outputs, is_special)) {
      return OkStatus();
    }
    return Unsupported("it has %s inside, which cannot be repeated", op.Name());
  }

  // `op` has the caller's inputs, and still the callee's outputs.
  StatusOr<std::vector<int>> CopyOperator(const Subgraph& callee, Operator op, const std::string& suffix) {
    // What no turn changes is computed once.
    const std::tuple key(&callee, op.source_index, op.code, op.outputs, op.inputs);
    if (const auto known = known_.find(key); known != known_.end()) return known->second;
    std::vector<int> results;
    if (op.code == Builtin::kWhile) {
      MARKEB_ASSIGN_OR_RETURN(results, CopyLoop(op));
      for (size_t i = 0; i < results.size(); ++i)
        results[i] = Passed(results[i], callee.tensors[op.outputs[i]], suffix, op);
      return known_[key] = results;
    }
    for (int& output : op.outputs) output = editor_.AddTensor(callee.tensors[output], suffix);
    const bool computes = !OnlyMoves(op) && op.code != Builtin::kQuantize && !op.outputs.empty();
    has_integer_work_ |= computes && !editor_.tensor(op.outputs[0]).quantization.scales.empty();
    MARKEB_ASSIGN_OR_RETURN(results, AppendPartlyEvaluated(editor_, std::move(op), folding_budget_bytes_));
    return known_[key] = results;
  }

  Editor& editor_;
  Unrolling& found_;
  int64_t& copies_;
  const Context& context_;
  std::map<int, int64_t> runs_;
  std::map<int, std::vector<Operator>> traced_;
  std::map<std::pair<int, int>, int> constants_;
  std::map<std::tuple<const Subgraph*, int, Builtin, std::vector<int>, std::vector<int>>, std::vector<int>> known_;
  int64_t folding_budget_bytes_ = 32 << 20;
  bool has_integer_work_ = false;
};

Status UnrollIn(Model& model, int subgraph, Unrolling& found, int64_t& copies, const Context& context) {
  Editor editor(model, subgraph);
  int64_t folding_budget_bytes = 64 << 10;
  bool follows_copies = false;
  for (const Operator& old : editor.old_operators()) {
    Operator op = editor.Resolved(old);
    if (op.code == Builtin::kWhile) {
      const Status status = Unroller(editor, found, copies, context).Unroll(editor.Traced(op));
      if (status.code() == error::kCancelled) return status;
      follows_copies |= status.ok();
      if (status.ok()) continue;
      found.obstacles[{subgraph, op.source_index}] = MessageOf(status);
    }
    if (follows_copies) CloseShapes(editor, op, folding_budget_bytes);
    editor.Append(std::move(op));
  }
  editor.Finish();
  return OkStatus();
}

}  // namespace

StatusOr<Unrolling> UnrollLoops(Model& model, const Context& context) {
  Unrolling found;
  int64_t copies = 0;
  for (int s = 0; s < std::ssize(model.subgraphs); ++s) {
    const bool has_loop = std::ranges::count(model.subgraphs[s].operators, Builtin::kWhile, &Operator::code) > 0;
    if (has_loop && IsEntry(model, s)) MARKEB_RETURN_IF_ERROR(UnrollIn(model, s, found, copies, context));
  }
  std::erase_if(found.runs, [](const auto& entry) { return entry.second == 0; });
  if (found.runs.empty() || !EmptyUnusedSubgraphs(model)) return found;
  while (model.subgraphs.back().tensors.empty() && found.runs.contains(static_cast<int>(model.subgraphs.size()) - 1))
    model.subgraphs.pop_back();
  return found;
}

}  // namespace markeb::tflite
