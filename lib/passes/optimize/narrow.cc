// TOSA widens data to int32 before most arithmetic. These rules find the 8- and 16-bit operations that it stands for.
#include <map>

#include "passes/idioms.h"
#include "passes/optimize/rules.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

// An int32 value that is (narrow - zero_point) * scale, rounded by each of `steps` in turn.
struct Widened {
  ValueId narrow;
  int32_t zero_point = 0;
  Scale scale;
  std::vector<OutputStage> steps;

  int64_t ValueAt(int64_t stored) const {
    int64_t value = stored - zero_point;
    for (const OutputStage& step : steps) value = ir::ApplyStage(step, value, kInt32);
    return value;
  }
};

// A constant that spans no more than 8 bits, as 8-bit data.
std::optional<Widened> NarrowedConstant(Rewriter& rewriter, ValueId x) {
  const Interval range = rewriter.RangeOf(x).Joined({0, 0});
  if (range.max - range.min > 255) return std::nullopt;
  const auto zero_point = static_cast<int32_t>(-128 - range.min);
  Dims values = ir::ElementsOf(*rewriter.Producer<ir::Constant>(x), kInt32);
  for (int64_t& value : values) value += zero_point;
  return Widened{rewriter.AddIntegers({kInt8, rewriter.shape(x)}, values), zero_point};
}

std::optional<Widened> FindWidened(Rewriter& rewriter, ValueId x) {
  if (rewriter.element(x) != kInt32) return std::nullopt;
  if (rewriter.Producer<ir::Constant>(x) != nullptr) return NarrowedConstant(rewriter, x);
  Widened widened{x};
  for (int step = 0; step < 2 && rewriter.element(widened.narrow) == kInt32; ++step) {
    const auto* convert = rewriter.Producer<ir::Convert>(widened.narrow);
    if (convert == nullptr || widened.zero_point != 0) return std::nullopt;
    const OutputStage& stage = convert->stage;
    if (stage != OutputStage{stage.scale, stage.rounding}) return std::nullopt;
    if (step == 0) {
      widened.scale = stage.scale;
    } else if (std::has_single_bit(stage.scale.multiplier)) {
      widened.scale.shift += stage.scale.shift - std::countr_zero(stage.scale.multiplier);
    } else {
      return std::nullopt;
    }
    widened.steps.insert(widened.steps.begin(), stage);
    widened.zero_point = convert->input_zero_point;
    widened.narrow = rewriter.OperandOf(widened.narrow);
  }
  const DataType type = rewriter.element(widened.narrow);
  const bool usable = SizeOf(type) <= 2 && type != kUint16 && TakesZeroPoint(rewriter, type, widened.zero_point);
  return usable && widened.scale.shift >= 0 ? std::optional(widened) : std::nullopt;
}

// One that was widened and not scaled.
std::optional<Widened> FindPlainlyWidened(Rewriter& rewriter, ValueId x) {
  std::optional<Widened> widened = FindWidened(rewriter, x);
  return widened && widened->steps.size() <= 1 && IsUnit(widened->scale) ? widened : std::nullopt;
}

Replacement NarrowReduce(Rewriter& rewriter, const Draft& draft, const ir::Reduce& reduce) {
  const std::optional<Widened> widened = FindPlainlyWidened(rewriter, draft.x());
  if (!widened || reduce.input_zero_point != 0) return kKeep;
  if (reduce.function == Function::kSumPool) {
    return rewriter.Add(ir::Reduce{reduce.function, widened->zero_point, reduce.stage}, {widened->narrow}, draft.type);
  }
  if (reduce.function == Function::kArgMaxPool) return rewriter.Add(reduce, {widened->narrow}, draft.type);
  const ValueId extreme = rewriter.Add(ir::Reduce{reduce.function}, {widened->narrow},
                                       {rewriter.element(widened->narrow), draft.type.shape});
  return rewriter.AddConvert(extreme, {widened->zero_point, reduce.stage}, draft.type.element);
}

// An int16 TABLE and a rounding shift by 7 are the table with int16 results.
Replacement NarrowWideTable(Rewriter& rewriter, const Draft& draft, const ir::Elementwise& shift) {
  const auto* table = rewriter.Producer<ir::Convert>(draft.x());
  if (table == nullptr || table->stage.lookup != Lookup::kInt16ToInt32 || shift.stage != OutputStage{} ||
      draft.type != rewriter.type(draft.x()) || UniformValue(rewriter, draft.operands[1]) != 7) {
    return kKeep;
  }
  ir::Convert narrow = *table;
  narrow.stage.lookup = Lookup::kInt16;
  return Cast(rewriter, rewriter.AddConvert(rewriter.OperandOf(draft.x()), std::move(narrow), kInt16), kInt32);
}

Replacement NarrowElementwise(Rewriter& rewriter, const Draft& draft, const ir::Elementwise& op) {
  if (op.lhs != InputStage{} || op.rhs != InputStage{}) return kKeep;
  if (op.function == Function::kShiftRight) return NarrowWideTable(rewriter, draft, op);
  if (op.function != Function::kAdd && op.function != Function::kSub && op.function != Function::kMul) return kKeep;
  const std::optional<Widened> lhs = FindPlainlyWidened(rewriter, draft.operands[0]);
  const std::optional<Widened> rhs = lhs ? FindPlainlyWidened(rewriter, draft.operands[1]) : std::nullopt;
  if (!rhs || rewriter.element(lhs->narrow) != rewriter.element(rhs->narrow)) return kKeep;
  // A softmax's distance from the maximum fits 8 bits, so all that follows from it can be a table.
  if (op.function == Function::kSub && SizeOf(rewriter.element(lhs->narrow)) == 1 &&
      lhs->zero_point == rhs->zero_point && IsPlainReduction(rewriter, rhs->narrow, Function::kMaxPool) &&
      rewriter.OperandOf(rhs->narrow) == lhs->narrow) {
    const ValueId distance = AddPlain(rewriter, op.function, lhs->narrow, rhs->narrow, kInt8, {.zero_point = 127});
    return rewriter.AddConvert(distance, {127, op.stage}, draft.type.element);
  }
  Draft narrow{ir::Elementwise{op.function, {lhs->zero_point}, {rhs->zero_point}, op.stage},
               {lhs->narrow, rhs->narrow},
               draft.type};
  if (!AccumulatorRange(rewriter, narrow).Fits(kInt32)) return kKeep;
  if (UnclampedRange(rewriter, narrow).Fits(draft.type.element)) ir::StageOf(narrow.op)->wrap = false;
  return rewriter.Add(std::move(narrow));
}

// The input stages that come nearest to `operand`. The hardware rounds twice, so some drop the bits that would show it.
std::vector<InputStage> CandidateStages(const Widened& operand, int32_t left_shift) {
  const Scale scale{operand.scale.multiplier, operand.scale.shift + left_shift};
  std::vector<InputStage> stages = {{operand.zero_point, left_shift, scale}};
  const int excess = scale.shift - 31;
  for (uint32_t step = 0; step < 2 && excess > 0 && excess < 31; ++step) {
    stages.push_back({operand.zero_point, left_shift, {(scale.multiplier >> excess) + step, 31}});
  }
  return stages;
}

// For each value that may be stored, what `operand` is and what `stage` reads in its place.
struct Readings {
  std::vector<int64_t> wanted;
  std::vector<int64_t> read;
};

Readings ReadingsOf(const Widened& operand, const InputStage& stage, Interval values) {
  Readings readings;
  for (int64_t stored = values.min; stored <= values.max; ++stored) {
    readings.wanted.push_back(operand.ValueAt(stored));
    readings.read.push_back(
        Rescale((stored - stage.zero_point) * (int64_t{1} << stage.left_shift), stage.scale, Rounding::kDouble));
  }
  return readings;
}

// Tries every pair of operands that is read differently. If there are too many pairs, none may be.
bool GivesSameSums(const Readings& lhs, const Readings& rhs, int64_t sign, const OutputStage& stage, DataType output) {
  for (const Readings* side : {&lhs, &rhs}) {
    if (std::max(-side->read.front(), side->read.back()) >= 1 << 30) return false;
  }
  if (lhs.wanted.size() * rhs.wanted.size() > 65536) return lhs.wanted == lhs.read && rhs.wanted == rhs.read;
  for (size_t a = 0; a < lhs.wanted.size(); ++a) {
    for (size_t b = 0; b < rhs.wanted.size(); ++b) {
      const int64_t wanted = lhs.wanted[a] + sign * rhs.wanted[b];
      const int64_t read = lhs.read[a] + sign * rhs.read[b];
      if (wanted != read && ir::ApplyStage(stage, wanted, output) != ir::ApplyStage(stage, read, output)) return false;
    }
  }
  return true;
}

// Rescales, an int32 ADD or SUB and a rescale are one ADD or SUB with scaled operands.
Replacement NarrowScaledSum(Rewriter& rewriter, const Draft& draft, const ir::Convert& convert) {
  const auto* sum = rewriter.Producer<ir::Elementwise>(draft.x());
  if (sum == nullptr || (sum->function != Function::kAdd && sum->function != Function::kSub) ||
      sum->lhs != InputStage{} || sum->rhs != InputStage{} || sum->stage != OutputStage{} ||
      rewriter.element(draft.x()) != kInt32 || rewriter.Readers(draft.x()) != 1 || convert.input_zero_point != 0 ||
      SizeOf(draft.type.element) > 2) {
    return kKeep;
  }
  const Function function = sum->function;
  const std::optional<Widened> lhs = FindWidened(rewriter, rewriter.OperandOf(draft.x(), 0));
  const std::optional<Widened> rhs = lhs ? FindWidened(rewriter, rewriter.OperandOf(draft.x(), 1)) : std::nullopt;
  if (!rhs || rewriter.element(lhs->narrow) != rewriter.element(rhs->narrow)) return kKeep;
  const DataType type = rewriter.element(lhs->narrow);
  const int32_t left_shift = SizeOf(type) == 1 ? 20 : 15;
  if (std::max(lhs->scale.shift, rhs->scale.shift) + left_shift > 63) return kKeep;
  const auto values_of = [&](const Widened& operand) {
    return rewriter.Producer<ir::Constant>(operand.narrow) != nullptr ? rewriter.RangeOf(operand.narrow)
                                                                      : Interval::Of(type);
  };
  for (const InputStage& left : CandidateStages(*lhs, left_shift)) {
    for (const InputStage& right : CandidateStages(*rhs, left_shift)) {
      if (!GivesSameSums(ReadingsOf(*lhs, left, values_of(*lhs)), ReadingsOf(*rhs, right, values_of(*rhs)),
                         function == Function::kAdd ? 1 : -1, convert.stage, draft.type.element)) {
        continue;
      }
      rewriter.set_source_op(rewriter.NodeOf(draft.x()).source_op);
      return rewriter.Add(ir::Elementwise{function, left, right, convert.stage}, {lhs->narrow, rhs->narrow},
                          draft.type);
    }
  }
  return kKeep;
}

// The pointwise nodes between a draft and the one 8-bit value that it depends on.
struct ByteFunction {
  ValueId argument;
  std::vector<ValueId> inner;  // Readers come first.
  int freed = 0;               // The inner nodes that nothing else reads.
  bool interpolates = false;   // To 32 bits, which can take many operations.
};

std::optional<ByteFunction> FindByteFunction(const Rewriter& rewriter, const Draft& draft) {
  constexpr size_t kMostNodes = 32;
  ByteFunction function;
  std::map<ValueId, int> frontier;  // With the readers that would go.
  const auto open = [&](const ir::Op& op, const std::vector<ValueId>& operands, bool goes) {
    function.interpolates |= ir::StageOf(op)->lookup == Lookup::kInt16ToInt32;
    for (ValueId operand : operands) {
      if (!UniformValue(rewriter, operand)) frontier[operand] += goes;
    }
  };
  open(draft.op, draft.operands, true);
  while (!frontier.empty() && function.inner.size() < kMostNodes) {
    const auto [x, readers] = *frontier.rbegin();
    if (rewriter.graph().type(x).shape != draft.type.shape) return std::nullopt;
    if (frontier.size() == 1 && SizeOf(rewriter.element(x)) == 1) {
      function.argument = x;
      return function;
    }
    const ir::Node& node = rewriter.NodeOf(x);
    if (!IsPointwise(node.op)) return std::nullopt;
    frontier.erase(x);
    function.inner.push_back(x);
    function.freed += readers == rewriter.Readers(x);
    open(node.op, node.operands, readers == rewriter.Readers(x));
  }
  return std::nullopt;
}

}  // namespace

Replacement NarrowArithmetic(Rewriter& rewriter, const Draft& draft) {
  if (draft.operands.empty() || rewriter.element(draft.x()) != kInt32) return kKeep;
  if (const auto* reduce = draft.As<ir::Reduce>()) return NarrowReduce(rewriter, draft, *reduce);
  if (const auto* op = draft.As<ir::Elementwise>()) return NarrowElementwise(rewriter, draft, *op);
  const auto* convert = draft.As<ir::Convert>();
  return convert != nullptr ? NarrowScaledSum(rewriter, draft, *convert) : kKeep;
}

Replacement TabulateByteFunction(Rewriter& rewriter, const Draft& draft) {
  const DataType element = draft.type.element;
  if (!IsPointwise(draft.op) || (SizeOf(element) != 1 && element != kInt32)) return kKeep;
  const std::optional<ByteFunction> function = FindByteFunction(rewriter, draft);
  if (!function || function->inner.empty()) return kKeep;
  // Loading a table of 32-bit entries takes about as long as an operation on this many elements.
  constexpr int64_t kTableElements = 1024;
  const int needed = element == kInt32 && draft.type.Elements() < kTableElements ? 2 : 1;
  if (function->freed < needed && !function->interpolates) return kKeep;

  std::map<ValueId, int64_t> known;
  const auto note_scalars = [&](const std::vector<ValueId>& operands) {
    for (ValueId operand : operands) known[operand] = UniformValue(rewriter, operand).value_or(0);
  };
  note_scalars(draft.operands);
  for (ValueId x : function->inner) note_scalars(rewriter.NodeOf(x).operands);
  Draft table = TableDraft(rewriter, function->argument, element, [&](int64_t value) {
    known[function->argument] = value;
    EvaluateBackwards(rewriter, function->inner, known);
    return ir::ApplyPointwise(draft.op, known[draft.x()], known[draft.operands.back()], rewriter.element(draft.x()),
                              element);
  });
  // Converters often multiply by a constant and then scale it away again.
  bool same = element == rewriter.element(function->argument);
  const std::vector<int32_t>& entries = ir::StageOf(table.op)->table;
  for (size_t i = 0; same && i < entries.size(); ++i) same = entries[i] == MinOf(element) + static_cast<int64_t>(i);
  return same ? function->argument : rewriter.Add(std::move(table));
}

Replacement SpreadOverChannels(Rewriter& rewriter, const Draft& draft) {
  constexpr int64_t kShortestColumn = 8;
  const Dims& column = draft.type.shape;
  if (!IsPointwise(draft.op) || rewriter.element(draft.x()) != kInt32 || column.size() < 2 || column.back() != 1 ||
      column[column.size() - 2] < kShortestColumn) {
    return kKeep;
  }
  Draft row = {draft.op, {}, draft.type};
  Dims& shape = row.type.shape;
  std::swap(shape[shape.size() - 2], shape.back());
  for (ValueId x : draft.operands) {
    const bool scalar = rewriter.type(x).Elements() == 1;
    if (!scalar && rewriter.shape(x) != draft.type.shape) return kKeep;
    row.operands.push_back(scalar ? x : rewriter.AddReshape(x, shape));
  }
  return rewriter.AddReshape(rewriter.Add(std::move(row)), draft.type.shape);
}

}  // namespace markeb::passes
