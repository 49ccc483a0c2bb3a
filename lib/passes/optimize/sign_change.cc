// A model input that only changes between uint8 and int8 need not be converted: the hardware reads either.
#include "passes/idioms.h"
#include "passes/optimize/rules.h"
#include "passes/ranges.h"

namespace markeb::passes {
namespace {

struct Unconverted {
  ValueId value;
  int32_t excess = 0;  // Over the converted value, in each element.
};

// `x` made of the input itself, if it is at most `depth` views of such a conversion.
std::optional<Unconverted> WithoutSignChange(Rewriter& rewriter, ValueId x, int depth) {
  Draft draft = rewriter.DraftOf(x);
  if (const auto* convert = draft.As<ir::Convert>()) {
    const DataType from = rewriter.element(draft.x());
    const DataType to = draft.type.element;
    const OutputStage& stage = convert->stage;
    const int64_t excess = int64_t{convert->input_zero_point} - stage.zero_point;
    const bool only_shifts = SizeOf(from) == 1 && SizeOf(to) == 1 && IsUnit(stage.scale) &&
                             stage.lookup == Lookup::kNone && excess == MinOf(from) - MinOf(to) &&
                             ClampOf(stage, to) == Interval::Of(to);
    if (!only_shifts || rewriter.Producer<ir::Input>(draft.x()) == nullptr) return std::nullopt;
    return Unconverted{draft.x(), static_cast<int32_t>(excess)};
  }
  auto* pad = std::get_if<ir::Pad>(&draft.op);
  if (depth == 0 || draft.operands.size() != 1 || (pad == nullptr && !IsRearrangement(draft.op))) return std::nullopt;
  std::optional<Unconverted> inner = WithoutSignChange(rewriter, draft.x(), depth - 1);
  if (!inner) return std::nullopt;
  if (pad != nullptr) pad->fill += inner->excess;
  draft.operands[0] = inner->value;
  draft.type.element = rewriter.element(inner->value);
  inner->value = rewriter.Add(std::move(draft));
  return inner;
}

}  // namespace

Replacement FoldSignChange(Rewriter& rewriter, const Draft& draft) {
  constexpr int kMostViews = 4;
  if (!draft.As<ir::Conv>() && !draft.As<ir::Convert>()) return kKeep;
  const std::optional<Unconverted> input = WithoutSignChange(rewriter, draft.x(), kMostViews);
  if (!input) return kKeep;
  const int64_t zero_point = int64_t{InputZeroPoint(draft.op)} + input->excess;
  if (!TakesZeroPoint(rewriter, rewriter.element(input->value), zero_point)) return kKeep;
  Draft folded = draft;
  folded.operands[0] = input->value;
  auto* conv = std::get_if<ir::Conv>(&folded.op);
  (conv != nullptr ? conv->input_zero_point : std::get<ir::Convert>(folded.op).input_zero_point) =
      static_cast<int32_t>(zero_point);
  return rewriter.Add(std::move(folded));
}

}  // namespace markeb::passes
