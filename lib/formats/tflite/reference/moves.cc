// The operators that only move elements. Each says where an element of its result comes from.
#include <array>
#include <utility>

#include "formats/tflite/reference/call.h"
#include "formats/tflite/reference/indexing.h"

namespace markeb::reference {
namespace {

using tflite::Operands;

constexpr int64_t kOutside = -1;

// `source` gives the input's place for the first `walked` coordinates of a result of `shape`, or kOutside for the fill.
// It counts in runs of the remaining axes.
template <typename Source>
Bytes Collect(const Tensor& input, Coordinates shape, size_t walked, Source source, ByteSpan fill = {}) {
  const size_t run_bytes = CountOf(shape.subspan(walked)) * (BitsOf(input.type) / 8);
  Bytes result(CountOf(shape.first(walked)) * run_bytes);
  if (result.empty()) return result;
  uint8_t* next = result.data();
  ForEachElement(shape.first(walked), [&](Coordinates at) {
    if (const int64_t place = source(at); place != kOutside) {
      std::memcpy(next, &input.data[place * run_bytes], run_bytes);
    } else {
      for (size_t i = 0; i < run_bytes; ++i) next[i] = fill[i % fill.size()];
    }
    next += run_bytes;
  });
  return result;
}

// For a result of the input's rank: `source(axis, i)` is the input's coordinate, which may lie outside it.
template <typename Source>
Bytes CollectByAxis(const Tensor& input, const Shape& shape, Source source, ByteSpan fill = {}) {
  const auto is_untouched = [&](size_t axis) {
    bool is_same = shape[axis] == input.shape[axis];
    for (int64_t i = 0; is_same && i < shape[axis]; ++i) is_same = source(axis, i) == i;
    return is_same;
  };
  size_t walked = shape.size();
  while (walked > 0 && is_untouched(walked - 1)) --walked;
  const auto place_of = [&](Coordinates at) {
    int64_t place = 0;
    for (size_t axis = 0; axis < walked; ++axis) {
      const int64_t from = source(axis, at[axis]);
      if (from < 0 || from >= input.shape[axis]) return kOutside;
      place = place * input.shape[axis] + from;
    }
    return place;
  };
  return Collect(input, shape, walked, place_of, fill);
}

Bytes RealZero(const Tensor& tensor) {
  Bytes bytes(BitsOf(tensor.type) / 8);
  const auto zero = static_cast<uint64_t>(IntegerTypeOf(tensor.type) ? tensor.quantization.zero_point() : 0);
  for (size_t i = 0; i < std::min(bytes.size(), sizeof zero); ++i) bytes[i] = static_cast<uint8_t>(zero >> 8 * i);
  return bytes;
}

Bytes Join(const Operands& o) {
  Bytes result(o.out().ByteSize());
  const int64_t rows = CountOf(Coordinates(o.out().shape).first(FromFront(o.options.axis, o.out().rank())));
  size_t column = 0;
  for (size_t slot = 0; slot < o.op.inputs.size(); ++slot) {
    const ByteSpan part = o.in(slot).data;
    if (part.empty()) continue;
    const size_t width = part.size() / rows;
    for (int64_t row = 0; row < rows; ++row)
      std::memcpy(&result[row * (result.size() / rows) + column], &part[row * width], width);
    column += width;
  }
  return result;
}

std::vector<Bytes> Divide(const Operands& o, const Tensor& input, int64_t given_axis) {
  const size_t axis = FromFront(given_axis, input.rank());
  std::vector<Bytes> parts;
  int64_t start = 0;
  for (size_t slot = 0; slot < o.op.outputs.size(); ++slot) {
    Shape shape = input.shape;
    shape[axis] = o.op.code == Builtin::kUnpack ? 1 : o.out(slot).shape[axis];
    parts.push_back(CollectByAxis(input, shape, [&](size_t a, int64_t i) { return a == axis ? start + i : i; }));
    start += shape[axis];
  }
  return parts;
}

// The result's shape gives the counts, so only the starts and steps are worked out here.
Bytes StridedSlice(const Operands& o) {
  const tflite::Options& options = o.options;
  const Shape& sizes = o.shape(0);
  const Shape begins = WideIntsOf(o.in(1));
  const Shape strides = WideIntsOf(o.in(3));
  const auto is_set = [](int32_t mask, size_t bit) {
    return bit < 32 && (static_cast<uint32_t>(mask) & 1u << bit) != 0;
  };
  size_t skipped = sizes.size();  // By the ellipsis.
  for (size_t i = 0; i < begins.size() && skipped > 0; ++i)
    skipped -= is_set(options.ellipsis_mask | options.new_axis_mask, i) ? 0 : 1;

  Shape starts(sizes.size());
  Shape steps(sizes.size(), 1);
  Shape counts = sizes;
  size_t axis = 0;
  size_t result_axis = 0;
  for (size_t i = 0; i < begins.size() && axis < sizes.size(); ++i) {
    if (is_set(options.ellipsis_mask, i)) {
      axis += skipped;
      result_axis += std::exchange(skipped, 0);
    } else if (is_set(options.new_axis_mask, i)) {
      ++result_axis;
    } else {
      const int64_t last = sizes[axis] - 1;
      const int64_t start = begins[i] < 0 ? begins[i] + sizes[axis] : begins[i];
      steps[axis] = std::clamp<int64_t>(strides[i], INT32_MIN, INT32_MAX);
      starts[axis] =
          is_set(options.begin_mask, i) ? (steps[axis] < 0 ? last : 0) : std::max<int64_t>(0, std::min(start, last));
      counts[axis++] = is_set(options.shrink_axis_mask, i) ? 1 : o.out().shape[result_axis++];
    }
  }
  return CollectByAxis(
      o.in(0), counts, [&](size_t a, int64_t i) { return starts[a] + i * steps[a]; }, RealZero(o.out()));
}

Output Pad(const Operands& o) {
  if (o.has(2) && o.in(2).type != o.out().type) return Unsupported("its fill value has another type");
  const Shape amounts = WideIntsOf(o.in(1));
  const auto source = [&](size_t axis, int64_t i) {
    const int64_t from = i - amounts[2 * axis];
    if (o.op.code != Builtin::kMirrorPad) return from;
    // The mirrors stand on the outer elements, or half an element further out. These are twice their places.
    const int64_t front = o.options.symmetric ? -1 : 0;
    const int64_t back = 2 * (o.shape(0)[axis] - 1) - front;
    return 2 * from < front ? front - from : std::min(from, back - from);
  };
  const Bytes zero = RealZero(o.out());
  return CollectByAxis(o.in(0), o.out().shape, source, o.has(2) ? o.in(2).data : ByteSpan(zero));
}

Bytes Transpose(const Operands& o) {
  const Shape order = WideIntsOf(o.in(1));
  Shape from(order.size());
  return Collect(o.in(0), o.out().shape, order.size(), [&](Coordinates at) {
    for (size_t axis = 0; axis < order.size(); ++axis) from[FromFront(order[axis], order.size())] = at[axis];
    return PlaceOf(from, o.shape(0));
  });
}

Bytes Reverse(const Operands& o) {
  const Shape axes = WideIntsOf(o.in(1));
  return CollectByAxis(o.in(0), o.shape(0), [&](size_t axis, int64_t i) {
    const auto names_it = [&](int64_t named) { return FromFront(named, o.in(0).rank()) == axis; };
    return std::any_of(axes.begin(), axes.end(), names_it) ? o.shape(0)[axis] - 1 - i : i;
  });
}

// The indices address `sizes` in turn.
StatusOr<Shape> CheckedIndices(const Tensor& tensor, Coordinates sizes) {
  std::optional<Shape> indices = tensor.Integers();
  if (!indices) return Unsupported("its indices are not integers");
  for (size_t i = 0; i < indices->size(); ++i) {
    const int64_t index = (*indices)[i];
    if (const int64_t size = sizes[i % sizes.size()]; index < 0 || index >= size)
      return InvalidArgument("index %d is out of range for an axis of %d elements", index, size);
  }
  return *std::move(indices);
}

Output Gather(const Operands& o) {
  const Coordinates sizes = o.shape(0);
  const size_t axis = FromFront(o.options.axis, sizes.size());
  const size_t batch_axes = FromFront(o.options.batch_dims, o.in(1).rank());
  MARKEB_ASSIGN_OR_RETURN(const Shape indices, CheckedIndices(o.in(1), sizes.subspan(axis, 1)));
  const Shape view = {CountOf(sizes.first(batch_axes)), CountOf(sizes.first(axis).subspan(batch_axes)),
                      CountOf(Coordinates(o.shape(1)).subspan(batch_axes)), CountOf(sizes.subspan(axis + 1))};
  return Collect(o.in(0), view, 3, [&](Coordinates at) {
    return (at[0] * view[1] + at[1]) * sizes[axis] + indices[at[0] * view[2] + at[2]];
  });
}

Output GatherNd(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const Shape rows, IndexedRows(o.shape(0), o.in(1)));
  const Shape view = {std::ssize(rows), CountOf(Coordinates(o.shape(0)).subspan(o.shape(1).back()))};
  return Collect(o.in(0), view, 1, [&](Coordinates at) { return rows[at[0]]; });
}

Bytes MoveDepth(const Operands& o) {
  const int64_t block = o.options.block_size;
  const int64_t depth = std::min(o.shape(0)[3], o.out().shape[3]);
  return Collect(o.in(0), o.out().shape, 4, [&](Coordinates at) {
    if (o.op.code == Builtin::kDepthToSpace) {
      const int64_t cell = at[1] % block * block + at[2] % block;
      return PlaceOf(std::array{at[0], at[1] / block, at[2] / block, cell * depth + at[3]}, o.shape(0));
    }
    const int64_t cell = at[3] / depth;
    return PlaceOf(std::array{at[0], at[1] * block + cell / block, at[2] * block + cell % block, at[3] % depth},
                   o.shape(0));
  });
}

// The batch counts the cells of a block, and within each the images.
Bytes MoveBatch(const Operands& o) {
  const Shape blocks = WideIntsOf(o.in(1));
  const Shape margins = WideIntsOf(o.in(2));
  const Coordinates sizes = Coordinates(o.shape(0)).first(blocks.size() + 1);
  Shape from(sizes.size());
  const auto to_batch = [&](Coordinates at) {
    from[0] = at[0] % sizes[0];
    int64_t cell = at[0] / sizes[0];
    for (size_t k = blocks.size(); k-- > 0; cell /= blocks[k]) {
      from[k + 1] = at[k + 1] * blocks[k] + cell % blocks[k] - margins[2 * k];
      if (from[k + 1] < 0 || from[k + 1] >= sizes[k + 1]) return kOutside;
    }
    return PlaceOf(from, sizes);
  };
  const auto to_space = [&](Coordinates at) {
    int64_t cell = 0;
    for (size_t k = 0; k < blocks.size(); ++k) {
      from[k + 1] = (at[k + 1] + margins[2 * k]) / blocks[k];
      cell = cell * blocks[k] + (at[k + 1] + margins[2 * k]) % blocks[k];
    }
    from[0] = cell * o.out().shape[0] + at[0];
    return PlaceOf(from, sizes);
  };
  if (o.op.code == Builtin::kBatchToSpaceNd) return Collect(o.in(0), o.out().shape, sizes.size(), to_space);
  return Collect(o.in(0), o.out().shape, sizes.size(), to_batch, RealZero(o.out()));
}

Output MoveToOneResult(const Operands& o, const Tensor& input) {
  const Shape& shape = o.out().shape;
  using enum Builtin;
  // clang-format off
  switch (o.op.code) {
    case kReshape: case kSqueeze: case kExpandDims: return Bytes(input.data.begin(), input.data.end());
    case kZerosLike: return Bytes(o.out().ByteSize());
    case kConcatenation: case kPack: return Join(o);
    case kStridedSlice: return StridedSlice(o);
    case kPad: case kPadv2: case kMirrorPad: return Pad(o);
    case kTranspose: return Transpose(o);
    case kReverseV2: return Reverse(o);
    case kGather: return Gather(o);
    case kGatherNd: return GatherNd(o);
    case kDepthToSpace: case kSpaceToDepth: return MoveDepth(o);
    case kSpaceToBatchNd: case kBatchToSpaceNd: return MoveBatch(o);
    case kSlice:
      return CollectByAxis(input, shape, [starts = WideIntsOf(o.in(1))](size_t a, int64_t i) { return starts[a] + i; });
    case kTile:
      return CollectByAxis(input, shape, [&](size_t a, int64_t i) { return i % input.shape[a]; });
    case kFill:
      return Collect(input, shape, 0, [](Coordinates) { return kOutside; }, input.data);
    case kBroadcastTo:
      return Collect(input, shape, shape.size(), [&](Coordinates at) { return PlaceOf(at, input.shape); });
    default: return Unsupported("it does more than move elements");
  }
  // clang-format on
}

}  // namespace

StatusOr<Shape> IndexedRows(const Shape& shape, const Tensor& indices) {
  const Coordinates sizes = Coordinates(shape).first(indices.shape.back());
  MARKEB_ASSIGN_OR_RETURN(const Shape values, CheckedIndices(indices, sizes));
  Shape rows;
  for (size_t i = 0; i < values.size(); i += sizes.size())
    rows.push_back(PlaceOf(Coordinates(values).subspan(i, sizes.size()), sizes));
  return rows;
}

Output EmbeddingLookup(const Call& call) {
  const Tensor& table = call.in(1);
  if (call.in(0).type != TensorType::kInt32 || table.type != call.out().type || BitsOf(table.type) < 8)
    return NoKernel(call);
  MARKEB_ASSIGN_OR_RETURN(const Shape rows, CheckedIndices(call.in(0), Coordinates(table.shape).first(1)));
  return Collect(table, call.out().shape, 1, [&](Coordinates at) { return rows[at[0]]; });
}

StatusOr<std::vector<Bytes>> Move(const Operands& o) {
  using enum Builtin;
  const size_t slot = o.op.code == kSplit || o.op.code == kFill ? 1 : 0;
  if (!o.has(slot)) return Unsupported("it has nothing to move");
  const Tensor& input = o.in(slot);
  const auto is_alike = [&](int tensor) { return o.subgraph.tensors[tensor].type == input.type; };
  const bool joins = o.op.code == kConcatenation || o.op.code == kPack;
  if (BitsOf(input.type) < 8 || !std::ranges::all_of(o.op.outputs, is_alike) ||
      (joins && !std::ranges::all_of(o.op.inputs, is_alike))) {
    return Unsupported("its element types differ, or are not whole bytes");
  }
  if (o.op.code == kUnpack) return Divide(o, input, o.options.axis);
  if (o.op.code == kSplit || o.op.code == kSplitV) return Divide(o, input, WideIntsOf(o.in(slot == 1 ? 0 : 2))[0]);
  std::vector<Bytes> results(1);
  MARKEB_ASSIGN_OR_RETURN(results[0], MoveToOneResult(o, input));
  return results;
}

}  // namespace markeb::reference
