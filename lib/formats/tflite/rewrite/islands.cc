#include "formats/tflite/rewrite/islands.h"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>

#include "formats/tflite/file/reader.h"
#include "formats/tflite/import/float_table.h"
#include "formats/tflite/rewrite/editor.h"

namespace markeb::tflite {
namespace {

constexpr int kMostMovesInARow = 32;

// The float functions that make a tensor, and the conversions that they start from.
struct Formula {
  std::vector<Operator> operators;  // In running order.
  std::set<int> arguments;          // The integers that are converted, and the floats that something else makes.
  bool has_channel_constants = false;
  int result = kNoTensor;
};

class Straightener {
 public:
  Straightener(Model& model, int subgraph, std::function<bool(const Operator&)> is_left_to_cpu)
      : is_left_to_cpu_(std::move(is_left_to_cpu)),
        uses_(model.subgraphs[subgraph]),
        is_entry_(IsEntry(model, subgraph)),
        editor_(model, subgraph) {}

  void Run() {
    for (const Operator& old : editor_.old_operators()) {
      Operator op = editor_.Resolved(old);
      const bool is_replaced = IsFloatQuantize(editor_.graph(), op) ? ReplaceQuantize(op) : ReplaceMoveOfOutput(op);
      if (!is_replaced) editor_.Append(std::move(op));
    }
    editor_.Finish();
  }

 private:
  // What the floats are to become.
  struct Goal {
    Operator quantize;
    Tensor like;
    bool only_gives_back = false;  // No value may change.
  };

  bool ReplaceQuantize(const Operator& op) {
    const std::optional<Formula> formula = FormulaOf(op.inputs[0]);
    if (!formula) return false;
    const bool is_straight = formula->arguments.size() == 1 && MoverOf(*formula->arguments.begin()) == nullptr;
    if (is_straight && IsPrivate(*formula)) return false;
    const Goal goal = {editor_.Traced(op), editor_.tensor(op.outputs[0])};
    const int integers = TryQuantized(op.inputs[0], goal);
    if (integers != kNoTensor) editor_.Forward(integers, op.outputs[0], goal.quantize);
    return integers != kNoTensor;
  }

  bool ReplaceMoveOfOutput(const Operator& op) {
    if (!is_entry_ || !OnlyMoves(op) || op.outputs.size() != 1 ||
        editor_.tensor(op.outputs[0]).type != TensorType::kFloat32 || !editor_.IsOutput(op.outputs[0])) {
      return false;
    }
    return MovedAsIntegers(op, op.outputs[0], op.outputs[0], 0) != kNoTensor;
  }

  // If `move` only moves what a DEQUANTIZE gave: moves those integers, and dequantises them into `target`, or into a
  // new tensor. Returns that.
  int MovedAsIntegers(const Operator& move, int result, int target, int depth) {
    const Operator* source = &move;
    for (int moves = 0; moves < kMostMovesInARow && source != nullptr && OnlyMoves(*source); ++moves)
      source = editor_.WriterOf(DataOf(*source)[0]);
    if (source == nullptr || source->code != Builtin::kDequantize || !IsFloatSource(editor_.graph(), *source))
      return kNoTensor;
    Operator last = editor_.Traced(*source);
    const Goal goal = {last, editor_.tensor(last.inputs[0]), /*only_gives_back=*/true};
    const Editor::Mark mark = editor_.mark();
    last.inputs = {Moved(move, result, {}, goal, depth)};
    if (last.inputs[0] == kNoTensor) {
      RollBack(mark);
      return kNoTensor;
    }
    last.outputs = {target == kNoTensor ? editor_.AddTensor(editor_.tensor(result), Suffix()) : target};
    editor_.Append(last);
    return last.outputs[0];
  }

  void RollBack(Editor::Mark mark) {
    editor_.RollBack(mark);
    std::erase_if(known_, [&](const auto& known) { return known.second >= static_cast<int>(mark.tensors); });
  }

  int TryQuantized(int floats, const Goal& goal) {
    const Editor::Mark mark = editor_.mark();
    const int integers = Quantized(floats, {}, goal, 0);
    if (integers == kNoTensor) RollBack(mark);
    return integers;
  }

  const Operator* MoverOf(int tensor) {
    const Operator* writer = editor_.WriterOf(tensor);
    const bool moves = writer != nullptr && OnlyMoves(*writer) && editor_.tensor(tensor).type == TensorType::kFloat32;
    return moves ? writer : nullptr;
  }

  std::optional<Formula> FormulaOf(int result) {
    Formula formula = {.result = result};
    std::set<const Operator*> operators;  // Their addresses are in running order.
    for (std::vector<int> pending = {result}; !pending.empty();) {
      const int tensor = pending.back();
      pending.pop_back();
      const Operator* writer = editor_.WriterOf(tensor);
      const bool converts = writer != nullptr && IsFloatSource(editor_.graph(), *writer);
      if (converts || (writer != nullptr && IsFloatFunction(editor_.graph(), *writer))) {
        if (operators.insert(writer).second && !converts)
          pending.insert(pending.end(), writer->inputs.begin(), writer->inputs.end());
        if (operators.size() > kMostFloatOperators) return std::nullopt;
        if (!converts) continue;
      }
      const int leaf = converts ? writer->inputs[0] : tensor;
      if (!editor_.tensor(leaf).is_constant) formula.arguments.insert(leaf);
      formula.has_channel_constants |= editor_.tensor(leaf).is_constant && editor_.tensor(leaf).ElementCount() != 1;
    }
    for (const Operator* op : operators) formula.operators.push_back(*op);
    return formula;
  }

  bool IsPrivate(const Formula& formula) const {
    std::map<int, int> reads = {{formula.result, 1}};
    for (const Operator& op : formula.operators) {
      for (const int input : op.inputs) ++reads[input];
    }
    return std::ranges::all_of(formula.operators, [&](const Operator& op) {
      return op.outputs[0] >= std::ssize(uses_.reads) || reads[op.outputs[0]] == uses_.reads[op.outputs[0]];
    });
  }

  int AddIntegers(int floats, const Goal& goal) {
    const Tensor& own = editor_.tensor(floats);
    return editor_.AddTensor({own.name, goal.like.type, own.shape, goal.like.quantization}, Suffix());
  }

  std::string Suffix() { return safe::StrFormat("/%d", editor_.graph().tensors.size()); }

  // The integers for `floats`, after the formulas in `later` from the last to the first. kNoTensor if the CPU would
  // have to make them.
  int Quantized(int floats, const std::vector<const Formula*>& later, const Goal& goal, int depth) {
    Tensor own = editor_.tensor(floats);
    if (--budget_ < 0 || depth > kMostMovesInARow || own.type != TensorType::kFloat32 || own.is_dynamic ||
        own.is_sparse || own.is_variable) {
      return kNoTensor;
    }
    const auto key = std::tuple(floats, goal.like.type, goal.like.quantization.scale(),
                                goal.like.quantization.zero_point(), goal.only_gives_back);
    if (later.empty() && known_.contains(key)) return known_[key];
    int integers = kNoTensor;
    const Operator* writer = editor_.WriterOf(floats);
    const bool converts_constant =
        writer != nullptr && IsFloatSource(editor_.graph(), *writer) && editor_.tensor(writer->inputs[0]).is_constant;
    if (!own.is_constant && !converts_constant) {
      integers = Computed(floats, later, goal, depth);
    } else if (later.empty() && !goal.only_gives_back) {
      budget_ -= own.ElementCount() / 64;
      const Bytes converted = converts_constant ? FloatData(*writer, editor_.tensor(writer->inputs[0])) : Bytes();
      if (converts_constant) own.data = converted;
      integers = editor_.AddConstant({own.name, goal.like.type, own.shape, goal.like.quantization},
                                     QuantizedData(own, goal.like));
    }
    if (later.empty() && integers != kNoTensor) known_[key] = integers;
    return integers;
  }

  int Computed(int floats, std::vector<const Formula*> later, const Goal& goal, int depth) {
    const Operator* writer = editor_.WriterOf(floats);
    if (later.empty() && writer != nullptr && GivesBack(editor_.graph(), *writer, goal.like)) return writer->inputs[0];
    const std::optional<Formula> formula = FormulaOf(floats);
    if (!formula || formula->arguments.size() != 1 || (goal.only_gives_back && !formula->operators.empty()))
      return kNoTensor;
    const int argument = *formula->arguments.begin();
    if (!formula->operators.empty()) later.push_back(&*formula);
    if (editor_.tensor(argument).shape != editor_.tensor(floats).shape) return kNoTensor;
    if (const Operator* found = MoverOf(argument)) {
      const Operator mover = *found;
      // The functions then see only the elements that they saw before.
      const int floats_moved = later.empty() ? kNoTensor : MovedAsIntegers(mover, argument, kNoTensor, depth);
      if (floats_moved != kNoTensor) return Copied(floats_moved, later, goal);
      return formula->has_channel_constants ? kNoTensor : Moved(mover, argument, later, goal, depth);
    }
    // A function of 16 bits is too dear to be applied to elements that are then dropped.
    if (is_part_ && later.size() > 1 && BitsOf(editor_.tensor(argument).type) > 8) return kNoTensor;
    const bool is_input = is_entry_ && later.empty() && !goal.only_gives_back && !is_part_ &&
                          std::ranges::count(editor_.graph().inputs, argument) > 0;
    if (editor_.tensor(argument).type == TensorType::kFloat32 && !is_input) return kNoTensor;
    return Copied(argument, later, goal);
  }

  // TFLite Micro moves floats in more ways than integers, so another type must be sure of the NPU.
  bool CanMove(const Operator& move, TensorType type) {
    const auto is_computed = [&](int input) { return input != kNoTensor && !editor_.tensor(input).is_constant; };
    const bool is_fixed =
        std::ranges::count_if(move.inputs, is_computed) == std::ranges::count_if(DataOf(move), is_computed);
    const OperatorRow& row = RowOf(move.code);
    return row.micro.data.Has(type) || (is_fixed && row.importer.data.Has(type) && !is_left_to_cpu_(move));
  }

  // `move` of integers.
  int Moved(Operator move, int result, const std::vector<const Formula*>& later, const Goal& goal, int depth) {
    if (editor_.tensor(result).is_dynamic || !CanMove(move, goal.like.type)) return kNoTensor;
    move = editor_.Traced(move);
    for (int& input : DataOf(move)) {
      // Quantising all of an input for a part of it would be more work for the CPU.
      const bool was_part = is_part_;
      is_part_ |= editor_.tensor(input).ElementCount() > editor_.tensor(result).ElementCount();
      input = Quantized(input, later, goal, depth + 1);
      is_part_ = was_part;
      if (input == kNoTensor) return kNoTensor;
    }
    const size_t slot = std::ranges::find(move.outputs, result) - move.outputs.begin();
    budget_ -= std::ssize(move.outputs);
    for (int& output : move.outputs) output = AddIntegers(output, goal);
    const int integers = move.outputs[slot];
    editor_.Append(std::move(move));
    return integers;
  }

  // Copies of the formulas, in the shape of `argument`, and the QUANTIZE.
  int Copied(int argument, const std::vector<const Formula*>& formulas, const Goal& goal) {
    const Shape shape = editor_.tensor(argument).shape;
    int value = argument;
    for (auto formula = formulas.rbegin(); formula != formulas.rend(); ++formula) {
      std::map<int, int> copies = {{*(*formula)->arguments.begin(), value}};
      std::set<int> varying = {value};
      for (Operator op : (*formula)->operators) {
        op = editor_.Traced(op);
        Tensor result = editor_.tensor(op.outputs[0]);
        bool varies = false;
        for (int& input : op.inputs) {
          if (copies.contains(input)) input = copies[input];
          varies |= varying.contains(input);
          if (!varying.contains(input) && editor_.tensor(input).rank() > std::ssize(shape)) return kNoTensor;
        }
        if (varies) result.shape = shape;
        op.outputs[0] = copies[op.outputs[0]] = editor_.AddTensor(std::move(result), Suffix());
        if (varies) varying.insert(op.outputs[0]);
        editor_.Append(std::move(op));
        --budget_;
      }
      value = copies[(*formula)->result];
    }
    Operator quantize = goal.quantize;
    quantize.inputs = {value};
    quantize.outputs = {AddIntegers(value, goal)};
    editor_.Append(quantize);
    return quantize.outputs[0];
  }

  const std::function<bool(const Operator&)> is_left_to_cpu_;
  const TensorUses uses_;
  const bool is_entry_;
  Editor editor_;
  std::map<std::tuple<int, TensorType, float, int64_t, bool>, int> known_;
  bool is_part_ = false;  // A move on the way from the QUANTIZE takes only some elements.
  int64_t budget_ = kMaxOperators;
};

}  // namespace

void StraightenFloatIslands(Model& model, const std::function<bool(const Operator&)>& is_left_to_cpu) {
  for (int s = 0; s < std::ssize(model.subgraphs); ++s) {
    const Subgraph& subgraph = model.subgraphs[s];
    const auto converts = [&](const Operator& op) {
      return IsFloatQuantize(subgraph, op) || IsFloatSource(subgraph, op);
    };
    if (std::ranges::any_of(subgraph.operators, converts)) Straightener(model, s, is_left_to_cpu).Run();
  }
}

}  // namespace markeb::tflite
