// Reshapes, slices and transposes: merged, cancelled, or moved to where they cancel.
#include <numeric>

#include "ir/evaluate.h"
#include "passes/idioms.h"
#include "passes/optimize/index_map.h"
#include "passes/optimize/rules.h"

namespace markeb::passes {
namespace {

Dims Permuted(const Dims& values, const Dims& permutation) {
  Dims result;
  for (int64_t axis : permutation) result.push_back(values[axis]);
  return result;
}

Dims Inverse(const Dims& permutation) {
  Dims inverse(permutation.size());
  for (size_t axis = 0; axis < permutation.size(); ++axis) inverse[permutation[axis]] = static_cast<int64_t>(axis);
  return inverse;
}

// Whether the transpose moves only axes of size 1.
bool KeepsOrder(const Dims& shape, const Dims& permutation) {
  Dims moved;
  std::copy_if(permutation.begin(), permutation.end(), std::back_inserter(moved),
               [&](int64_t axis) { return shape[axis] > 1; });
  return std::is_sorted(moved.begin(), moved.end());
}

// Any other transpose is a view, which costs nothing where it is.
bool MovesChannels(const ir::Transpose* transpose) {
  return transpose != nullptr && transpose->permutation.back() + 1 != transpose->permutation.size();
}

Replacement SimplifySlice(Rewriter& rewriter, const Draft& draft, const ir::Slice& slice) {
  const ValueId x = draft.x();
  const Dims& size = draft.type.shape;
  if (const auto* inner = rewriter.Producer<ir::Slice>(x)) {
    ir::Slice merged = *inner;
    for (size_t axis = 0; axis < size.size(); ++axis) {
      merged.begin[axis] += slice.begin[axis] * inner->step[axis];
      if (size[axis] > 1) merged.step[axis] *= slice.step[axis];
    }
    return rewriter.AddSlice(rewriter.OperandOf(x), merged.begin, size, merged.step);
  }
  constexpr size_t kMaxSearchedPieces = 64;
  const auto* concat = rewriter.Producer<ir::Concat>(x);
  for (size_t i = 0; concat && concat->places.size() <= kMaxSearchedPieces && i < concat->places.size(); ++i) {
    const ir::Slice& place = concat->places[i];
    const ValueId piece = rewriter.OperandOf(x, i);
    ir::Slice within = slice;
    bool inside = true;
    for (size_t axis = 0; inside && axis < size.size(); ++axis) {
      const int64_t offset = slice.begin[axis] - place.begin[axis];
      within.begin[axis] = offset / place.step[axis];
      within.step[axis] = size[axis] > 1 ? slice.step[axis] / place.step[axis] : 1;
      inside = offset >= 0 && offset % place.step[axis] == 0 &&
               (size[axis] == 1 || slice.step[axis] % place.step[axis] == 0) &&
               within.begin[axis] + (size[axis] - 1) * within.step[axis] < rewriter.graph().type(piece).shape[axis];
    }
    if (inside) return rewriter.AddSlice(piece, within.begin, size, within.step);
  }
  return kKeep;
}

// An operand in the order of axes before `permutation`, if that costs no copy at run time.
ValueId Untransposed(Rewriter& rewriter, ValueId x, const Dims& permutation) {
  const auto* transpose = rewriter.Producer<ir::Transpose>(x);
  if (transpose != nullptr && transpose->permutation == permutation) return rewriter.OperandOf(x);
  const Dims inverse = Inverse(permutation);
  const Dims shape = rewriter.shape(x);
  if (KeepsOrder(shape, inverse)) return rewriter.AddReshape(x, Permuted(shape, inverse));
  return rewriter.Producer<ir::Constant>(x) ? rewriter.AddTranspose(x, inverse) : kKeep;
}

void PermuteAttributes(ir::Op& op, const Dims& inverse) {
  const auto permute = [&](ir::Slice& slice) {
    slice = {Permuted(slice.begin, inverse), Permuted(slice.step, inverse)};
  };
  if (auto* slice = std::get_if<ir::Slice>(&op)) permute(*slice);
  if (auto* concat = std::get_if<ir::Concat>(&op)) std::for_each(concat->places.begin(), concat->places.end(), permute);
  if (auto* pad = std::get_if<ir::Pad>(&op))
    *pad = {Permuted(pad->before, inverse), Permuted(pad->after, inverse), pad->fill};
  if (auto* reverse = std::get_if<ir::Reverse>(&op)) reverse->axis = Inverse(inverse)[reverse->axis];
}

// A reshape that only splits axes, or joins those that were neighbours before the transpose too, can come first.
ValueId SinkBelowReshape(Rewriter& rewriter, const Draft& draft) {
  if (!MovesChannels(rewriter.Producer<ir::Transpose>(draft.x()))) return kKeep;
  const ValueId source = rewriter.OperandOf(draft.x());
  IndexMap map(rewriter.shape(source));
  if (!map.Follow(rewriter.NodeOf(draft.x()).op, rewriter.shape(draft.x())) || !map.Follow(draft.op, draft.type.shape))
    return kKeep;
  // An axis of size 1 keeps its place.
  Dims places;
  for (size_t axis = 0; axis < map.axes().size(); ++axis) {
    if (map.axes()[axis].size() > 1) return kKeep;
    if (!map.axes()[axis].empty()) places.push_back(static_cast<int64_t>(axis));
  }
  Dims stored = places;
  std::stable_sort(stored.begin(), stored.end(),
                   [&](int64_t a, int64_t b) { return map.axes()[a][0].stride > map.axes()[b][0].stride; });
  Dims inverse(draft.type.shape.size());
  std::iota(inverse.begin(), inverse.end(), 0);
  for (size_t i = 0; i < places.size(); ++i) inverse[places[i]] = stored[i];
  return rewriter.AddTranspose(rewriter.AddReshape(source, Permuted(draft.type.shape, inverse)), Inverse(inverse));
}

}  // namespace

Replacement SimplifyViews(Rewriter& rewriter, const Draft& draft) {
  const auto* slice = draft.As<ir::Slice>();
  const auto* transpose = draft.As<ir::Transpose>();
  const bool reshapes = draft.As<ir::Reshape>() != nullptr;
  if (!slice && !transpose && !reshapes && !draft.As<ir::Concat>() && !draft.As<ir::Bitcast>()) return kKeep;
  const ValueId x = draft.x();
  // An identity reshape below another is one that the run-time needs; the rewriter puts it back.
  if (!transpose && rewriter.graph().type(x) == draft.type) return x;
  if (reshapes && rewriter.Producer<ir::Reshape>(x))
    return rewriter.AddReshape(rewriter.OperandOf(x), draft.type.shape);
  if (slice) return SimplifySlice(rewriter, draft, *slice);
  if (!transpose) return kKeep;
  if (const auto* inner = rewriter.Producer<ir::Transpose>(x)) {
    return rewriter.AddTranspose(rewriter.OperandOf(x), Permuted(inner->permutation, transpose->permutation));
  }
  if (KeepsOrder(rewriter.shape(x), transpose->permutation)) return rewriter.AddReshape(x, draft.type.shape);
  return kKeep;
}

Replacement TransposeMatMul(Rewriter& rewriter, const Draft& draft) {
  const auto* transpose = draft.As<ir::Transpose>();
  if (transpose == nullptr) return kKeep;
  const ValueId x = rewriter.Producer<ir::Reshape>(draft.x()) ? rewriter.OperandOf(draft.x()) : draft.x();
  const size_t rank = draft.type.shape.size();
  const auto* given = rewriter.Producer<ir::MatMul>(x);
  if (given == nullptr || given->sign_magnitude || rewriter.Readers(x) != 1 || rewriter.Readers(draft.x()) != 1 ||
      rank < 2)
    return kKeep;
  Dims order = transpose->permutation;
  std::swap(order[rank - 2], order[rank - 1]);
  Draft product = rewriter.DraftOf(x);
  Dims& shape = product.type.shape;
  std::swap(shape[1], shape[2]);
  std::swap(product.operands[0], product.operands[1]);
  if (!std::is_sorted(order.begin(), order.end()) ||
      !std::equal(shape.begin() + 1, shape.end(), draft.type.shape.end() - 2) ||
      rewriter.shape(product.x())[0] != shape[0] || rewriter.Producer<ir::Constant>(product.x())) {
    return kKeep;
  }
  auto& op = std::get<ir::MatMul>(product.op);
  std::swap(op.lhs_zero_point, op.rhs_zero_point);
  rewriter.set_source_op(rewriter.NodeOf(x).source_op);
  return rewriter.AddReshape(rewriter.Add(std::move(product)), draft.type.shape);
}

Replacement SinkTranspose(Rewriter& rewriter, const Draft& draft) {
  return draft.As<ir::Reshape>() ? SinkBelowReshape(rewriter, draft) : SinkTransposeIf(MovesChannels, rewriter, draft);
}

ValueId SinkTransposeIf(bool (*wanted)(const ir::Transpose*), Rewriter& rewriter, const Draft& draft) {
  if (!draft.As<ir::Convert>() && !draft.As<ir::Elementwise>() && !draft.As<ir::Reduce>() && !draft.As<ir::Pad>() &&
      !draft.As<ir::Slice>() && !draft.As<ir::Concat>() && !draft.As<ir::Reverse>()) {
    return kKeep;
  }
  const auto transposed = std::find_if(draft.operands.begin(), draft.operands.end(),
                                       [&](ValueId x) { return wanted(rewriter.Producer<ir::Transpose>(x)); });
  if (transposed == draft.operands.end()) return kKeep;
  const Dims permutation = rewriter.Producer<ir::Transpose>(*transposed)->permutation;
  Draft plain = draft;
  for (ValueId& x : plain.operands) {
    x = Untransposed(rewriter, x, permutation);
    if (!x.valid()) return kKeep;
  }
  const Dims inverse = Inverse(permutation);
  PermuteAttributes(plain.op, inverse);
  plain.type.shape = Permuted(draft.type.shape, inverse);
  return rewriter.AddTranspose(rewriter.Add(std::move(plain)), permutation);
}

Replacement FoldTransposeIntoWeights(Rewriter& rewriter, const Draft& draft) {
  const auto* conv = draft.As<ir::Conv>();
  if (conv == nullptr || conv->depthwise || conv->groups != 1 || !rewriter.Producer<ir::Reshape>(draft.x()))
    return kKeep;
  const ValueId flattened = rewriter.OperandOf(draft.x());
  const auto* transpose = rewriter.Producer<ir::Transpose>(flattened);
  if (transpose == nullptr) return kKeep;
  const ValueId source = rewriter.OperandOf(flattened);
  const Dims permutation = transpose->permutation;
  const int64_t depth = conv->filter->input_depth;
  // The axes that move must all lie within the depth.
  Dims moved = rewriter.shape(source);
  for (size_t axis = 0; axis < moved.size() && permutation[axis] == axis; ++axis) moved[axis] = 1;
  const int64_t span = Product(moved);
  if (depth % span != 0) return kKeep;

  Dims positions(span);
  std::iota(positions.begin(), positions.end(), 0);
  const ValueId numbered = rewriter.AddIntegers({kInt32, moved}, positions);
  const ValueId shuffled = rewriter.AddTranspose(numbered, permutation);
  if (shuffled == numbered) return kKeep;
  const Bytes origins = ir::Evaluate(rewriter.graph(), rewriter.NodeOf(shuffled),
                                     {rewriter.Producer<ir::Constant>(numbered)->data.get()});
  Filter filter = *conv->filter;
  for (size_t start = 0; start < filter.values.size(); start += span) {
    for (int64_t i = 0; i < span; ++i)
      filter.values[start + Load<int32_t>(&origins[4 * i])] = conv->filter->values[start + i];
  }
  ir::Conv reordered = *conv;
  reordered.filter = Share(std::move(filter));
  return rewriter.Add(std::move(reordered), {rewriter.AddReshape(source, rewriter.shape(draft.x()))}, draft.type);
}

}  // namespace markeb::passes
