// Fusing may remove an operation, but never a rounding or a clamp.
#include "passes/idioms.h"
#include "passes/legalize/rules.h"
#include "passes/optimize/rules.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

// The first stage changes nothing, so the second takes its place.
std::optional<Draft> ReplaceStage(Rewriter& rewriter, const Draft& first, const ir::Convert& second, DataType element) {
  const OutputStage& stage = *ir::StageOf(first.op);
  const std::optional<Scale> scale = UniformScale(first.op);
  const auto* elementwise = first.As<ir::Elementwise>();
  if (!scale || !IsUnit(*scale) || stage.lookup != Lookup::kNone || stage.zero_point != second.input_zero_point ||
      (elementwise && elementwise->function == Function::kShiftRight) ||
      !UnclampedRange(rewriter, first).Within(ClampOf(stage, first.type.element))) {
    return std::nullopt;
  }
  return Rescaled(Restaged(first, second.stage, element), second.stage.scale, second.stage.rounding);
}

// The second stage does not scale, so the zero points add up and the clamps intersect.
std::optional<Draft> MergeClamps(Rewriter& rewriter, const Draft& first, const ir::Convert& second, DataType element) {
  const OutputStage& before = *ir::StageOf(first.op);
  const int64_t offset = int64_t{second.stage.zero_point} - second.input_zero_point;
  if (!IsUnit(second.stage.scale) || second.stage.lookup >= Lookup::kTanh || before.lookup != Lookup::kNone ||
      before.wrap || second.stage.wrap || !Interval::Of(kInt32).Contains(before.zero_point + offset)) {
    return std::nullopt;
  }
  const Interval clamp = (ClampOf(before, first.type.element) + offset).Clamped(ClampOf(second.stage, element));
  OutputStage stage{before.scale, before.rounding, static_cast<int32_t>(before.zero_point + offset)};
  if (SizeOf(element) <= 2 || !(UnclampedRange(rewriter, first) + offset).Within(clamp)) {
    stage.min = clamp.min;
    stage.max = clamp.max;
  }
  stage.lookup = second.stage.lookup;
  stage.table = second.stage.table;
  return Restaged(first, std::move(stage), element);
}

// After an 8-bit clamp, anything is a table.
std::optional<Draft> ComposeTable(Rewriter&, const Draft& first, const ir::Convert& second, DataType element) {
  const OutputStage& before = *ir::StageOf(first.op);
  const DataType index = ClampType(before.lookup, first.type.element);
  const bool has_table = !before.table.empty() || !second.stage.table.empty();
  if (SizeOf(index) != 1 || before.wrap || !Interval::Of(kInt16).Contains(before.zero_point) ||
      !(SizeOf(element) == 1 || (element == kInt32 && has_table))) {
    return std::nullopt;
  }
  const int64_t offset = (element == kUint8 ? 0 : -128) - MinOf(index);
  OutputStage stage{before.scale, before.rounding, static_cast<int32_t>(before.zero_point + offset)};
  SetTable(stage, element, [&](int64_t i) {
    const int64_t stored = ir::FinishStage(before, i - offset - before.zero_point, first.type.element);
    return ir::ApplyStage(second.stage, stored - second.input_zero_point, element);
  });
  return Restaged(first, std::move(stage), element);
}

// TOSA spells TFLite's int16 table as a wide one and a shift.
std::optional<Draft> NarrowTable(Rewriter&, const Draft& first, const ir::Convert& second, DataType element) {
  OutputStage stage = *ir::StageOf(first.op);
  const OutputStage& after = second.stage;
  const bool shifts =
      after.scale.shift >= 7 && IsUnit({after.scale.multiplier, after.scale.shift - 7}) &&
      (after.rounding == Rounding::kNatural || (after.rounding == Rounding::kDouble && after.scale.shift < 32));
  if (stage.lookup != Lookup::kInt16ToInt32 || element != kInt16 || !shifts || second.input_zero_point != 0 ||
      after.zero_point != 0 || after.lookup != Lookup::kNone || ClampOf(after, kInt16) != Interval::Of(kInt16)) {
    return std::nullopt;
  }
  stage.lookup = Lookup::kInt16;
  return Restaged(first, std::move(stage), element);
}

class Fuser {
 public:
  Fuser(Rewriter& rewriter, ir::Convert convert, DataType element, bool before_expansion)
      : rewriter_(rewriter), convert_(std::move(convert)), element_(element), before_expansion_(before_expansion) {}

  // The converted `x`, from the operations that make it. It looks through at most `depth` rearrangements.
  ValueId Into(ValueId x, int depth) {
    if (rewriter_.Readers(x) != 1) return kKeep;
    const ir::Op& op = rewriter_.NodeOf(x).op;
    const int source_op = rewriter_.NodeOf(x).source_op;
    if (ir::StageOf(op) != nullptr) return IntoStage(rewriter_.DraftOf(x), source_op);
    const bool widens = SizeOf(element_) > SizeOf(rewriter_.element(x));
    if (depth == 0 || !IsRearrangement(op) || (widens && !std::holds_alternative<ir::Reshape>(op))) return kKeep;
    return IntoPieces(rewriter_.DraftOf(x), source_op, depth - 1);
  }

 private:
  ValueId IntoStage(const Draft& producer, int source_op) {
    for (auto* combine : {MergeClamps, ReplaceStage, NarrowTable, ComposeTable}) {
      std::optional<Draft> fused = combine(rewriter_, producer, convert_, element_);
      if (!fused || !Accepts(producer, *fused)) continue;
      rewriter_.set_source_op(source_op);
      return rewriter_.Add(*std::move(fused));
    }
    return kKeep;
  }

  bool Accepts(const Draft& producer, const Draft& fused) {
    const Replacement expansion = rewriter_.Try(kLegalizingRules, fused);
    return expansion.ok() && (!expansion->valid() || (before_expansion_ && !IsPrimitive(rewriter_, producer)));
  }

  // A piece that cannot take the stage gets a Convert, which is no more work than before.
  ValueId IntoPieces(Draft view, int source_op, int depth) {
    constexpr size_t kMaxUnfusedPieces = 4;
    std::vector<ValueId*> unfused;
    int64_t gain = 0;
    for (ValueId& piece : view.operands) {
      const ValueId fused = Into(piece, depth);
      gain += rewriter_.graph().type(piece).Elements() * (fused.valid() ? 1 : -1);
      if (fused.valid()) piece = fused;
      if (!fused.valid()) unfused.push_back(&piece);
    }
    if (gain <= 0 || unfused.size() > kMaxUnfusedPieces) return kKeep;
    rewriter_.set_source_op(source_op);
    for (ValueId* piece : unfused) *piece = rewriter_.AddConvert(*piece, convert_, element_);
    view.type.element = element_;
    return rewriter_.Add(std::move(view));
  }

  Rewriter& rewriter_;
  const ir::Convert convert_;
  const DataType element_;
  const bool before_expansion_;
};

// An 8-bit elementwise operator of one value and a scalar, as a table.
std::optional<Draft> AsTable(Rewriter& rewriter, const Draft& draft) {
  const auto* op = draft.As<ir::Elementwise>();
  if (op == nullptr || SizeOf(draft.type.element) != 1 || SizeOf(rewriter.element(draft.x())) != 1) return std::nullopt;
  const std::optional<int64_t> lhs = UniformValue(rewriter, draft.operands.front());
  const std::optional<int64_t> rhs = UniformValue(rewriter, draft.operands.back());
  const ValueId x = lhs ? draft.operands.back() : draft.x();
  if ((draft.operands.size() == 2 && !lhs && !rhs) || rewriter.Readers(x) != 1 ||
      rewriter.shape(x) != draft.type.shape) {
    return std::nullopt;
  }
  return TableDraft(rewriter, x, draft.type.element, [&](int64_t value) {
    const int64_t result = ir::Combine(*op, lhs.value_or(value), rhs.value_or(value), rewriter.element(x));
    return ir::ApplyStage(op->stage, result, draft.type.element);
  });
}

ValueId Fuse(Rewriter& rewriter, const Draft& draft, bool before_expansion) {
  constexpr int kMaxViews = 6;
  const std::optional<Draft> table = AsTable(rewriter, draft);
  const Draft& reader = table ? *table : draft;
  const auto* convert = reader.As<ir::Convert>();
  if (convert == nullptr || rewriter.Readers(reader.x()) != 1) return kKeep;
  return Fuser(rewriter, *convert, draft.type.element, before_expansion).Into(reader.x(), kMaxViews);
}

}  // namespace

Replacement FuseStage(Rewriter& rewriter, const Draft& draft) { return Fuse(rewriter, draft, false); }

Replacement FuseStageBeforeExpansion(Rewriter& rewriter, const Draft& draft) { return Fuse(rewriter, draft, true); }

}  // namespace markeb::passes
