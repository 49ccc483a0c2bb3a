// Folds the operators that only move elements.
#include <algorithm>

#include "formats/tflite/file/evaluators.h"
#include "formats/tflite/file/operator_table.h"
#include "formats/tflite/file/shapes.h"

namespace markeb::tflite {
namespace {

using Moved = StatusOr<std::vector<Bytes>>;

constexpr int32_t kFillElement = -1;

// Most of these operators treat each axis by itself. For each axis of the output, a map gives what each index adds to
// the offset of the input element, or kFillElement. Tensors are small enough for 32-bit offsets.
using AxisMap = std::vector<int32_t>;

template <typename Index>
AxisMap MapAxis(int64_t count, int64_t stride, Index index) {
  AxisMap map(count);
  for (int64_t i = 0; i < count; ++i) map[i] = index(i) < 0 ? kFillElement : static_cast<int32_t>(index(i) * stride);
  return map;
}

AxisMap WholeAxis(int64_t count, int64_t stride) {
  return MapAxis(count, stride, [](int64_t i) { return i; });
}

size_t ElementBytes(const Tensor& tensor) { return BitsOf(tensor.type) / 8; }

// Appends the mapped elements of `input` to `output`.
void AppendMapped(const Tensor& input, std::vector<AxisMap> maps, ByteSpan fill, Bytes& output) {
  // Inner axes that are read in order are copied as one run.
  int64_t run = 1;
  for (; !maps.empty() && maps.back() == WholeAxis(std::ssize(maps.back()), run); maps.pop_back())
    run *= std::ssize(maps.back());
  const size_t element_bytes = ElementBytes(input);
  std::vector<size_t> index(maps.size());
  for (int axis = 0; axis >= 0;) {
    int64_t offset = 0;
    bool filled = false;
    for (size_t i = 0; i < maps.size(); ++i) {
      offset += maps[i][index[i]];
      filled |= maps[i][index[i]] == kFillElement;
    }
    const ByteSpan source = filled ? fill : input.data.subspan(offset * element_bytes, run * element_bytes);
    for (int64_t i = 0; i < (filled ? run : 1); ++i) output.insert(output.end(), source.begin(), source.end());
    for (axis = static_cast<int>(maps.size()) - 1; axis >= 0 && ++index[axis] == maps[axis].size(); --axis)
      index[axis] = 0;
  }
}

Moved OneResult(Bytes bytes) {
  std::vector<Bytes> results;
  results.push_back(std::move(bytes));
  return results;
}

Moved Mapped(const Tensor& input, std::vector<AxisMap> maps, ByteSpan fill = {}) {
  Bytes output;
  AppendMapped(input, std::move(maps), fill, output);
  return OneResult(std::move(output));
}

// For operators that keep the order of the axes: index(axis, i) is the input's index for the output's.
template <typename Index>
Moved MappedPerAxis(const Tensor& input, const Shape& counts, Index index, ByteSpan fill = {}) {
  const std::vector<int64_t> strides = StridesOf(input.shape);
  std::vector<AxisMap> maps;
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    maps.push_back(MapAxis(counts[axis], strides[axis], [&](int64_t i) -> int64_t { return index(axis, i); }));
  }
  return Mapped(input, std::move(maps), fill);
}

Moved Strided(const Tensor& input, const Shape& counts, const std::vector<int64_t>& strides) {
  std::vector<AxisMap> maps;
  for (size_t axis = 0; axis < counts.size(); ++axis) maps.push_back(WholeAxis(counts[axis], strides[axis]));
  return Mapped(input, std::move(maps));
}

Moved Permuted(const Tensor& input, const Shape& view, const std::vector<int64_t>& order) {
  Shape counts;
  std::vector<int64_t> strides;
  for (int64_t axis : order) {
    const size_t source = axis < 0 ? axis + view.size() : axis;
    counts.push_back(view[source]);
    strides.push_back(StridesOf(view)[source]);
  }
  return Strided(input, counts, strides);
}

Bytes ZeroPointBytes(const Tensor& tensor) {
  Bytes bytes(ElementBytes(tensor));
  if (const auto type = IntegerTypeOf(tensor.type)) StoreElement(*type, bytes.data(), tensor.quantization.zero_point());
  return bytes;
}

Moved MoveJoin(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const int axis, NormaliseAxis(o.options.axis, o.out().rank()));
  const int64_t rows = SizeBetween(o.out().shape, 0, axis);
  Bytes output;
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t slot = 0; slot < o.op.inputs.size(); ++slot) {
      const size_t row_bytes = o.in(slot).data.size() / rows;
      const ByteSpan part = o.in(slot).data.subspan(row * row_bytes, row_bytes);
      output.insert(output.end(), part.begin(), part.end());
    }
  }
  return OneResult(std::move(output));
}

Moved MoveSplit(const Operands& o, const Tensor& input, const StatusOr<int>& axis) {
  if (!axis.ok()) return axis.status();
  std::vector<Bytes> outputs(o.op.outputs.size());
  const int64_t rows = SizeBetween(input.shape, 0, *axis);
  const uint8_t* source = input.data.data();
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      const int64_t row_bytes = o.out(slot).ByteSize() / rows;
      outputs[slot].insert(outputs[slot].end(), source, source + row_bytes);
      source += row_bytes;
    }
  }
  return outputs;
}

Moved MoveSlice(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const ResolvedSlice slice, ResolveSlice(o.subgraph, o.op));
  const std::vector<AxisRange>& ranges = slice.ranges;
  Shape counts;
  for (const AxisRange& range : ranges) counts.push_back(range.count);
  return MappedPerAxis(o.in(0), counts,
                       [&](size_t axis, int64_t i) { return ranges[axis].begin + i * ranges[axis].step; });
}

Moved MovePad(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const Shape amounts, o.List(1, "list of paddings"));
  if (o.has(2) && o.in(2).type != o.out().type) return Unsupported("its fill value has another type");
  const auto index = [&](size_t axis, int64_t i) -> int64_t {
    const int64_t at = i - amounts[2 * axis];
    const int64_t size = o.shape(0)[axis];
    if (at >= 0 && at < size) return at;
    if (o.op.code != Builtin::kMirrorPad) return kFillElement;
    return at < 0 ? -at - o.options.symmetric : 2 * size - 2 - at + o.options.symmetric;
  };
  const Bytes zero = ZeroPointBytes(o.out());
  return MappedPerAxis(o.in(0), o.out().shape, index, o.has(2) ? o.in(2).data : ByteSpan(zero));
}

Moved MoveReverse(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const std::vector<bool> reversed, o.AxisSet(1, o.in(0).rank()));
  return MappedPerAxis(o.in(0), o.shape(0),
                       [&](size_t axis, int64_t i) { return reversed[axis] ? o.shape(0)[axis] - 1 - i : i; });
}

Moved MoveGather(const Operands& o) {
  const Shape& values = o.shape(0);
  const std::optional<Shape> indices = o.in(1).Integers();
  if (!indices) return Unsupported("its indices are not integers");
  MARKEB_ASSIGN_OR_RETURN(const int axis, NormaliseAxis(o.options.axis, o.in(0).rank()));
  const int batch_axes = o.options.batch_dims + (o.options.batch_dims < 0 ? o.in(1).rank() : 0);
  const int64_t batches = SizeBetween(values, 0, batch_axes);
  const int64_t rows = SizeBetween(values, batch_axes, axis);
  const int64_t picks = std::ssize(*indices) / batches;
  const size_t run_bytes = SizeBetween(values, axis + 1, values.size()) * ElementBytes(o.in(0));
  Bytes output;
  for (int64_t row = 0; row < batches * rows; ++row) {
    for (int64_t index : std::span(*indices).subspan(row / rows * picks, picks)) {
      const ByteSpan run = o.in(0).data.subspan((row * values[axis] + index) * run_bytes, run_bytes);
      output.insert(output.end(), run.begin(), run.end());
    }
  }
  return OneResult(std::move(output));
}

// The offset in `shape` of the first element that each row of `indices` picks.
StatusOr<std::vector<int64_t>> IndexedOffsets(const Shape& shape, const Tensor& indices) {
  const std::optional<Shape> values = indices.Integers();
  if (!values) return Unsupported("its indices are not integers");
  const size_t depth = indices.shape.back();
  const std::vector<int64_t> strides = StridesOf(shape);
  std::vector<int64_t> offsets(values->size() / depth);
  for (size_t i = 0; i < values->size(); ++i) {
    const int64_t index = (*values)[i];
    if (index < 0 || index >= shape[i % depth]) return InvalidArgument("index %d is out of range", index);
    offsets[i / depth] += index * strides[i % depth];
  }
  return offsets;
}

Moved MoveGatherNd(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const std::vector<int64_t> offsets, IndexedOffsets(o.shape(0), o.in(1)));
  const int64_t run = o.out().ElementCount() / std::ssize(offsets);
  return Mapped(o.in(0), {AxisMap(offsets.begin(), offsets.end()), WholeAxis(run, 1)});
}

Moved MoveDepthBlocks(const Operands& o) {
  const int64_t block = o.options.block_size;
  const Shape& in = o.shape(0);
  const Shape& out = o.out().shape;
  const Shape view = o.op.code == Builtin::kDepthToSpace ? Shape{in[0], in[1], in[2], block, block, out[3]}
                                                         : Shape{in[0], out[1], block, out[2], block, in[3]};
  return Permuted(o.in(0), view, {0, 1, 3, 2, 4, 5});
}

// The batch index counts places in the block first, then images.
Moved MoveBatchBlocks(const Operands& o) {
  MARKEB_ASSIGN_OR_RETURN(const Shape blocks, o.List(1, "block shape"));
  MARKEB_ASSIGN_OR_RETURN(const Shape margins, o.List(2, "list of paddings or crops"));
  const Shape& in = o.shape(0);
  const Shape& out = o.out().shape;
  const std::vector<int64_t> strides = StridesOf(in);
  const int64_t places = SizeBetween(blocks, 0, blocks.size());
  const std::vector<int64_t> place_strides = StridesOf(blocks);
  const bool to_batch = o.op.code == Builtin::kSpaceToBatchNd;
  const int64_t images = to_batch ? in[0] : out[0];
  const Bytes fill = ZeroPointBytes(o.out());
  Bytes output;
  for (int64_t place = 0; place < (to_batch ? places : 1); ++place) {
    std::vector<AxisMap> maps = {WholeAxis(images, strides[0])};
    for (size_t k = 0; k < blocks.size(); ++k) {
      maps.push_back(MapAxis(out[k + 1], 1, [&](int64_t i) -> int64_t {
        if (to_batch) {
          const int64_t at = i * blocks[k] + place / place_strides[k] % blocks[k] - margins[2 * k];
          return at >= 0 && at < in[k + 1] ? at * strides[k + 1] : kFillElement;
        }
        const int64_t at = i + margins[2 * k];
        return at % blocks[k] * place_strides[k] * images * strides[0] + at / blocks[k] * strides[k + 1];
      }));
    }
    maps.push_back(WholeAxis(in.back(), 1));
    AppendMapped(o.in(0), std::move(maps), fill, output);
  }
  return OneResult(std::move(output));
}

// Whether the elements that the operator moves all have one type, of whole bytes.
bool HasUniformType(const Operands& o) {
  const TensorType type = o.out().type;
  const Slots& slots = RowOf(o.op.code).slots;
  const size_t end = slots.data_count == kAnyCount ? o.op.inputs.size() : slots.first_data + slots.data_count;
  for (size_t slot = slots.first_data; slot < end; ++slot) {
    if (!o.has(slot) || o.in(slot).type != type) return false;
  }
  const auto has_type = [&](int output) { return o.subgraph.tensors[output].type == type; };
  return BitsOf(type) >= 8 && std::all_of(o.op.outputs.begin(), o.op.outputs.end(), has_type);
}

}  // namespace

StatusOr<std::vector<Bytes>> MoveElements(const Operands& o) {
  if (!HasUniformType(o)) return Unsupported("its element types differ, or are not whole bytes");
  const Shape& shape = o.out().shape;
  using enum Builtin;
  switch (o.op.code) {
    case kReshape:
    case kSqueeze:
    case kExpandDims:
      return OneResult(Bytes(o.in(0).data.begin(), o.in(0).data.end()));
    case kConcatenation:
    case kPack:
      return MoveJoin(o);
    case kSplit:
      return MoveSplit(o, o.in(1), o.Axis(0, o.in(1).rank()));
    case kSplitV:
      return MoveSplit(o, o.in(0), o.Axis(2, o.in(0).rank()));
    case kUnpack:
      return MoveSplit(o, o.in(0), NormaliseAxis(o.options.axis, o.in(0).rank()));
    case kSlice:
    case kStridedSlice:
      return MoveSlice(o);
    case kPad:
    case kPadv2:
    case kMirrorPad:
      return MovePad(o);
    case kTranspose:
      return Permuted(o.in(0), o.shape(0), o.in(1).Integers().value_or(Shape()));
    case kTile:
      return MappedPerAxis(o.in(0), shape, [&](size_t axis, int64_t i) { return i % o.shape(0)[axis]; });
    case kReverseV2:
      return MoveReverse(o);
    case kFill:
      return Strided(o.in(1), shape, Shape(shape.size()));
    case kZerosLike:
      return OneResult(Bytes(o.out().ByteSize()));
    case kBroadcastTo:
      return Strided(o.in(0), shape, BroadcastStrides(o.shape(0), shape));
    case kGather:
      return MoveGather(o);
    case kGatherNd:
      return MoveGatherNd(o);
    case kDepthToSpace:
    case kSpaceToDepth:
      return MoveDepthBlocks(o);
    case kSpaceToBatchNd:
    case kBatchToSpaceNd:
      return MoveBatchBlocks(o);
    default:
      return Unsupported("it does more than move elements");
  }
}

}  // namespace markeb::tflite
