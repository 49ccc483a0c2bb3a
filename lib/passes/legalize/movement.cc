// Pad, Broadcast and Gather, from slices and concatenations.
#include "ir/evaluate.h"
#include "passes/channel_selection.h"
#include "passes/idioms.h"
#include "passes/legalize/rules.h"

namespace markeb::passes {
namespace {

// How many times one step copies its data. More steps move more bytes; longer ones take more commands.
constexpr int64_t kCopiesInAStep = 4;

// Each border is computed from the data beside it, so that it stripes with that data.
ValueId PadAxis(Rewriter& rewriter, ValueId x, size_t axis, int64_t before, int64_t after, int64_t fill) {
  while (before + after > 0) {
    const int64_t size = rewriter.shape(x)[axis];
    const auto add_border = [&](int64_t& left, bool at_end, std::vector<ValueId>& pieces) {
      for (int64_t copy = 0; copy < kCopiesInAStep && left > 0; ++copy) {
        const int64_t count = std::min(left, size);
        pieces.push_back(FilledLike(rewriter, rewriter.AddAxisSlice(x, axis, at_end ? size - count : 0, count), fill));
        left -= count;
      }
    };
    std::vector<ValueId> pieces;
    add_border(before, false, pieces);
    pieces.push_back(x);
    add_border(after, true, pieces);
    x = rewriter.AddConcat(std::move(pieces), axis);
  }
  return x;
}

Replacement GatherKnownRows(Rewriter& rewriter, const Draft& draft) {
  const Dims table = rewriter.shape(draft.x());
  const int64_t count = draft.type.shape[1];
  const Dims indices =
      ir::ElementsOf(*rewriter.Producer<ir::Constant>(draft.operands[1]), rewriter.element(draft.operands[1]));
  for (int64_t index : indices) {
    if (index < 0 || index >= table[1]) return Unsupported("index %d is outside 0 to %d", index, table[1] - 1);
  }
  if (!std::equal(indices.begin() + count, indices.end(), indices.begin())) {
    Dims flat = indices;
    for (size_t i = 0; i < flat.size(); ++i) flat[i] += static_cast<int64_t>(i) / count * table[1];
    MARKEB_ASSIGN_OR_RETURN(const ValueId rows,
                            Take(rewriter, rewriter.AddReshape(draft.x(), {table[0] * table[1], table[2]}), 0, flat));
    return rewriter.AddReshape(rows, draft.type.shape);
  }
  const Dims shared(indices.begin(), indices.begin() + count);
  if (table[2] > 1 || !SelectsFasterByConvolution({draft.type.element, {table[0], table[1]}}, shared)) {
    return Take(rewriter, draft.x(), 1, shared);
  }
  // The value before an importer's reshape still has its rows.
  ValueId x = rewriter.Producer<ir::Reshape>(draft.x()) ? rewriter.OperandOf(draft.x()) : draft.x();
  if (rewriter.shape(x).empty() || rewriter.shape(x).back() != table[1])
    x = rewriter.AddReshape(x, {table[0], table[1]});
  return rewriter.AddReshape(SelectChannels(rewriter, x, shared), draft.type.shape);
}

}  // namespace

Replacement ExpandPad(Rewriter& rewriter, const Draft& draft) {
  const auto* pad = draft.As<ir::Pad>();
  if (pad == nullptr) return kKeep;
  ValueId x = draft.x();
  const DataType element = draft.type.element;
  const size_t rank = draft.type.shape.size();
  if (rank == 0) return x;
  const auto low = static_cast<int16_t>(pad->fill);
  if (element == kUint16 || (SizeOf(element) > 2 && (pad->fill == 0 || pad->fill == -1))) {
    ir::Pad halves = *pad;
    halves.before.back() *= SizeOf(element) / 2;
    halves.after.back() *= SizeOf(element) / 2;
    return rewriter.AddBitcast(rewriter.AddPad(rewriter.AddBitcast(x, kInt16), halves.before, halves.after, low),
                               element);
  }
  if (element == kInt64) return Unsupported("64-bit data can be padded with 0 or -1, not with %d", pad->fill);
  for (size_t axis = rank; axis-- > 0;) {
    const int64_t size = rewriter.shape(x)[axis];
    const int64_t border = pad->before[axis] + pad->after[axis];
    if (axis + 1 == rank && size < 8 && border > size && border < 256 && CanConvolve(element)) {
      Dims channels(size + border, -1);
      for (int64_t c = 0; c < size; ++c) channels[pad->before[axis] + c] = c;
      x = SelectChannels(rewriter, x, channels, pad->fill);
    } else {
      x = PadAxis(rewriter, x, axis, pad->before[axis], pad->after[axis], pad->fill);
    }
  }
  return x;
}

Replacement ExpandBroadcast(Rewriter& rewriter, const Draft& draft) {
  constexpr int64_t kMaxSelectedChannels = 1024;
  if (!draft.As<ir::Broadcast>()) return kKeep;
  ValueId x = draft.x();
  const Dims& shape = draft.type.shape;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (axis + 1 == shape.size() && rewriter.shape(x)[axis] == 1 && shape[axis] > 2 &&
        shape[axis] <= kMaxSelectedChannels && CanConvolve(draft.type.element) && !rewriter.Producer<ir::Constant>(x)) {
      x = SelectChannels(rewriter, x, Dims(shape[axis], 0));
    }
    for (int64_t size = rewriter.shape(x)[axis]; size < shape[axis]; size = rewriter.shape(x)[axis]) {
      // The last step may be a longer one, which saves copying nearly all of the data twice.
      const int64_t goal = shape[axis] <= 2 * kCopiesInAStep * size ? shape[axis] : kCopiesInAStep * size;
      std::vector<ValueId> pieces(goal / size, x);
      if (goal % size > 0) pieces.push_back(rewriter.AddAxisSlice(x, axis, 0, goal % size));
      x = rewriter.AddConcat(std::move(pieces), axis);
    }
  }
  return x;
}

Replacement LegalizeIndexing(Rewriter& rewriter, const Draft& draft) {
  if (!draft.As<ir::Gather>() && !draft.As<ir::Scatter>()) return kKeep;
  if (draft.As<ir::Gather>() && rewriter.Producer<ir::Constant>(draft.operands[1])) {
    // An indexed DMA takes over where the indices have no pattern and the rows are worth a transfer.
    constexpr size_t kMaxNodesBeforeDma = 32;
    const size_t before = rewriter.graph().nodes.size();
    const Replacement known = GatherKnownRows(rewriter, draft);
    const bool is_short = known.ok() && rewriter.graph().nodes.size() - before <= kMaxNodesBeforeDma;
    if (is_short || !rewriter.has().indexed_dma) return known;
  }
  if (!rewriter.has().indexed_dma) {
    return Unsupported("the U55 and U65 cannot %s; use an Ethos-U85",
                       draft.As<ir::Gather>() ? "gather by indices that are not constant" : "scatter");
  }
  if (SizeOf(rewriter.element(draft.operands[1])) >= 4) return kKeep;
  Draft wide = draft;
  wide.operands[1] = Cast(rewriter, draft.operands[1], kInt32);
  return rewriter.Add(std::move(wide));
}

Replacement FoldConstants(Rewriter& rewriter, const Draft& draft) {
  // Results this small cost less to store than the commands that would compute them.
  constexpr int64_t kFreeBytes = 256;
  constexpr int64_t kMaxBytes = 1 << 24;
  constexpr int64_t kMaxWork = 1 << 22;
  if (draft.operands.empty()) return kKeep;
  std::vector<const Bytes*> operands;
  int64_t stored_bytes = 0;
  for (ValueId x : draft.operands) {
    const auto* constant = rewriter.Producer<ir::Constant>(x);
    if (constant == nullptr) return kKeep;
    if (std::count(operands.begin(), operands.end(), constant->data.get()) == 0) stored_bytes += constant->data->size();
    operands.push_back(constant->data.get());
  }
  if (draft.As<ir::Reshape>() || draft.As<ir::Bitcast>())
    return rewriter.Add(rewriter.NodeOf(draft.x()).op, {}, draft.type);
  const Filter* filter = FilterOf(draft.op);
  const int64_t weights = filter ? static_cast<int64_t>(filter->values.size()) : 0;
  const bool slides = draft.As<ir::Pool>() || draft.As<ir::MatMul>();
  const int64_t work_each = filter ? weights / filter->output_depth : slides ? stored_bytes : 0;
  if (draft.type.SizeBytes() > std::clamp(stored_bytes + weights, kFreeBytes, kMaxBytes) ||
      SaturatingProduct(draft.type.Elements(), work_each) > kMaxWork) {
    return kKeep;
  }
  const ValueId unfolded = rewriter.Add(draft);
  return rewriter.AddConstant(draft.type, ir::Evaluate(rewriter.graph(), rewriter.NodeOf(unfolded), operands));
}

}  // namespace markeb::passes
