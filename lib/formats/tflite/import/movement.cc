// Operators that only move stored integers.
#include <algorithm>

#include "formats/tflite/file/shapes.h"
#include "formats/tflite/import/curves.h"
#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

// Each slice or piece is an operation of its own.
constexpr int64_t kMostPieces = 1024;

Status CheckPieces(int64_t count) {
  if (count <= kMostPieces) return OkStatus();
  return Unsupported("it falls into %d separate copies and may have %d; move larger blocks", count, kMostPieces);
}

// Only the uint8 kernel rescales, and it does so in floating point.
StatusOr<ValueId> ReadJoinedPiece(PartBuilder& part, size_t slot) {
  const Affine from = AffineOf(part.input(slot));
  const Affine to = AffineOf(part.output());
  const bool compared = part.op.code == Builtin::kConcatenation && SizeOf(to.type) < 4;
  if (!compared || from == to || part.output().type == TensorType::kBool) return part.Read(slot);
  if (to.type != DataType::kUint8) {
    return Unsupported("input '%s' is not quantised like the output, as %s must be; put a QUANTIZE before it",
                       part.input(slot).name, NameOf(part.output().type));
  }
  MARKEB_RETURN_IF_ERROR(CheckQuantized(part.input(slot)));
  MARKEB_RETURN_IF_ERROR(CheckQuantized(part.output()));
  const float scale = from.scale * (1 / to.scale);
  const float bias = static_cast<float>(-from.zero_point) * scale;
  const auto rescale = [&](int32_t q) { return RoundToInteger(static_cast<float>(q) * scale + bias) + to.zero_point; };
  return ir::AddByteTable(part, part.Read(slot), Tabulate(from.type, to.type, rescale), to.type);
}

struct Margins {
  Dims before;
  Dims after;
};

// The pairs in `slot`, for the axes from `first_axis` on.
StatusOr<Margins> ReadMargins(const PartBuilder& part, size_t slot, size_t first_axis) {
  MARKEB_ASSIGN_OR_RETURN(const Dims pairs, part.Parameter(slot, "margins"));
  const size_t rank = part.input().shape.size();
  Margins margins{Dims(rank, 0), Dims(rank, 0)};
  for (size_t i = 0; i < pairs.size(); ++i) {
    (i % 2 == 0 ? margins.before : margins.after)[first_axis + i / 2] = pairs[i];
  }
  return margins;
}

StatusOr<int64_t> RealZero(const Tensor& tensor) {
  MARKEB_RETURN_IF_ERROR(CheckSymmetricInt16(tensor));
  const DataType type = ElementOf(tensor);
  const int64_t zero = SizeOf(type) < 4 ? tensor.quantization.zero_point() : 0;
  if (zero < MinOf(type) || zero > MaxOf(type)) {
    return Unsupported("tensor '%s' has the zero point %d, outside its type; quantise it again", tensor.name, zero);
  }
  return zero;
}

// Where image `phase` of a block lies in the whole, for blocks over the axes from 1 on.
ir::Slice PhasePlace(const Dims& block, int64_t phase, size_t rank) {
  ir::Slice place{Dims(rank, 0), Dims(rank, 1)};
  for (size_t i = block.size(); i-- > 0; phase /= block[i]) {
    place.begin[i + 1] = phase % block[i];
    place.step[i + 1] = block[i];
  }
  return place;
}

Status RefuseIndices(const Tensor& indices) {
  return Unsupported("indices '%s' are %s; make them int32", indices.name, NameOf(indices.type));
}

Status WriteGather(PartBuilder& part, size_t values_slot, size_t indices_slot) {
  const Tensor& indices = part.input(indices_slot);
  const Dims& shape = part.input(values_slot).shape;
  const size_t axis = NormalAxis(part.options.axis, part.input(values_slot).rank());
  const size_t batch_axes = NormalAxis(part.options.batch_dims, indices.rank());
  const int64_t batches = ir::AxesProduct(shape, 0, batch_axes);
  const std::optional<Dims> positions = indices.Integers();
  if (positions && batches == 1 && ir::CountRuns(*positions) <= kMostPieces) {
    return part.Write(ir::AddTake(part, part.Read(values_slot), axis, *positions));
  }
  const int64_t outer = ir::AxesProduct(shape, 0, axis);
  const int64_t count = indices.ElementCount() / batches;
  const int64_t inner = ir::AxesProduct(shape, axis + 1, shape.size());
  const ValueId values = part.AddReshape(part.Read(values_slot), {outer, shape[axis], inner});
  ValueId rows = part.AddReshape(ir::AddCast(part, part.Read(indices_slot), DataType::kInt32), {batches, 1, count});
  rows = part.AddReshape(part.AddBroadcast(rows, {batches, outer / batches, count}), {outer, count});
  return part.Write(part.Add(ir::Gather{}, {values, rows}, {part.element(values), {outer, count, inner}}));
}

// Each run of `indices` has one for each of `axes`, and names a row among all that those have.
StatusOr<Dims> RowsOf(const Dims& indices, std::span<const int64_t> axes) {
  Dims rows;
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t size = axes[i % axes.size()];
    if (indices[i] < 0 || indices[i] >= size)
      return Unsupported("index %d is out of range; correct the model", indices[i]);
    if (i % axes.size() == 0) rows.push_back(0);
    rows.back() = rows.back() * size + indices[i];
  }
  return rows;
}

}  // namespace

Status ImportReshape(PartBuilder& part) { return part.Write(part.Read()); }

Status ImportSlice(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(const ResolvedSlice slice, ResolveSlice(part.subgraph, part.op));
  Dims begin, size, step;
  for (const AxisRange& range : slice.ranges) {
    begin.push_back(std::min(range.begin, range.begin + (range.count - 1) * range.step));
    size.push_back(range.count);
    step.push_back(std::abs(range.step));
  }
  ValueId x = part.AddSlice(part.Read(), begin, size, step);
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (slice.ranges[axis].step < 0) x = part.AddReverse(x, axis);
  }
  return part.Write(x);
}

Status ImportSplit(PartBuilder& part) {
  const Builtin code = part.op.code;
  Dims axes{part.options.axis};
  if (code != Builtin::kUnpack) {
    MARKEB_ASSIGN_OR_RETURN(axes, part.Parameter(code == Builtin::kSplit ? 0 : 2, "axis"));
  }
  const size_t data = code == Builtin::kSplit ? 1 : 0;
  const size_t axis = NormalAxis(axes[0], part.input(data).rank());
  int64_t begin = 0;
  for (size_t slot = 0; slot < part.op.outputs.size(); ++slot) {
    const int64_t size = code == Builtin::kUnpack ? 1 : part.output(slot).shape[axis];
    MARKEB_RETURN_IF_ERROR(part.Write(part.AddAxisSlice(part.Read(data), axis, begin, size), slot));
    begin += size;
  }
  return OkStatus();
}

Status ImportJoin(PartBuilder& part) {
  if (part.options.activation != Activation::kNone) {
    return Unsupported("the kernels take no fused activation here; make it an operator of its own");
  }
  Dims shape = part.output().shape;
  if (shape.empty()) return part.Write(part.Read());
  const size_t axis = NormalAxis(part.options.axis, part.output().rank());
  std::vector<ValueId> pieces;
  for (size_t slot = 0; slot < part.op.inputs.size(); ++slot) {
    MARKEB_ASSIGN_OR_RETURN(const ValueId piece, ReadJoinedPiece(part, slot));
    shape[axis] = part.op.code == Builtin::kPack ? 1 : part.input(slot).shape[axis];
    pieces.push_back(part.AddReshape(piece, shape));
  }
  return part.Write(part.AddConcat(std::move(pieces), axis));
}

Status ImportPad(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(const Margins margins, ReadMargins(part, 1, 0));
  int64_t fill = 0;
  if (part.has_input(2)) {
    MARKEB_ASSIGN_OR_RETURN(const Dims value, part.Parameter(2, "fill value"));
    if (part.input(2).type != part.input().type) {
      return Unsupported("its fill must be one %s value; convert the model again", NameOf(part.input().type));
    }
    fill = value[0];
  } else {
    MARKEB_ASSIGN_OR_RETURN(fill, RealZero(part.output()));
  }
  return part.Write(part.AddPad(part.Read(), margins.before, margins.after, fill));
}

Status ImportMirrorPad(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(const Margins margins, ReadMargins(part, 1, 0));
  const int64_t skipped = part.options.symmetric ? 0 : 1;
  ValueId x = part.Read();
  for (size_t axis = margins.before.size(); axis-- > 0;) {
    const int64_t size = part.input().shape[axis];
    const int64_t before = margins.before[axis];
    const int64_t after = margins.after[axis];
    const auto mirrored = [&](int64_t begin, int64_t count) {
      return part.AddReverse(part.AddAxisSlice(x, axis, begin, count), axis);
    };
    std::vector<ValueId> pieces;
    if (before > 0) pieces.push_back(mirrored(skipped, before));
    pieces.push_back(x);
    if (after > 0) pieces.push_back(mirrored(size - skipped - after, after));
    x = part.AddConcat(std::move(pieces), axis);
  }
  return part.Write(x);
}

// Also BROADCAST_TO, which tiles only axes of size 1.
Status ImportTile(PartBuilder& part) {
  Dims multiples = part.output().shape;
  const Dims shape = ir::WithRank(part.input().shape, multiples.size());
  for (size_t axis = 0; axis < multiples.size(); ++axis) multiples[axis] /= shape[axis];
  return part.Write(ir::AddTile(part, part.AddReshape(part.Read(), shape), multiples));
}

Status ImportTranspose(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(Dims permutation, part.Parameter(1, "permutation"));
  for (int64_t& axis : permutation) axis = static_cast<int64_t>(NormalAxis(axis, part.input().rank()));
  return part.Write(part.AddTranspose(part.Read(), std::move(permutation)));
}

Status ImportReverse(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(const Dims axes, part.Parameter(1, "axes"));
  std::vector<bool> reversed(part.input().shape.size());
  ValueId x = part.Read();
  for (int64_t given : axes) {
    const size_t axis = NormalAxis(given, part.input().rank());
    if (axis >= reversed.size() || reversed[axis])
      return Unsupported("axis %d is repeated or absent; remove it", given);
    reversed[axis] = true;
    x = part.AddReverse(x, axis);
  }
  return part.Write(x);
}

Status ImportGather(PartBuilder& part) {
  const TensorType type = part.input(1).type;
  if (type != TensorType::kInt16 && type != TensorType::kInt32 && type != TensorType::kInt64)
    return RefuseIndices(part.input(1));
  return WriteGather(part, /*values_slot=*/0, /*indices_slot=*/1);
}

Status ImportGatherNd(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(const Dims indices, part.Parameter(1, "indices"));
  const Dims& shape = part.input().shape;
  const auto indexed = static_cast<size_t>(part.input(1).shape.back());
  MARKEB_ASSIGN_OR_RETURN(const Dims rows, RowsOf(indices, std::span(shape).first(indexed)));
  const int64_t inner = ir::AxesProduct(shape, indexed, shape.size());
  const ValueId table = part.AddReshape(part.Read(), {1, part.input().ElementCount() / inner, inner});
  const ValueId picks = part.AddIntegers({DataType::kInt32, {1, std::ssize(rows)}}, rows);
  return part.Write(part.Add(ir::Gather{}, {table, picks}, {part.element(table), {1, std::ssize(rows), inner}}));
}

Status ImportEmbeddingLookup(PartBuilder& part) {
  if (part.input(0).type != TensorType::kInt32) return RefuseIndices(part.input(0));
  return WriteGather(part, /*values_slot=*/1, /*indices_slot=*/0);
}

Status ImportScatter(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(const Dims indices, part.Parameter(0, "indices"));
  const Dims& shape = part.output().shape;
  const auto indexed = static_cast<size_t>(part.input(0).shape.back());
  const int64_t inner = ir::AxesProduct(shape, indexed, shape.size());
  const auto count = static_cast<int64_t>(indices.size() / indexed);
  std::map<int64_t, int64_t> update_of_row;
  MARKEB_ASSIGN_OR_RETURN(const Dims rows, RowsOf(indices, std::span(shape).first(indexed)));
  for (int64_t update = 0; update < count; ++update) {
    if (!update_of_row.emplace(rows[update], update).second)
      return Unsupported("it adds two updates to row %d; give each row at most one", rows[update]);
  }
  const DataType element = ElementOf(part.output());
  const ValueId updates = part.AddReshape(part.Read(1), {1, count, inner});
  const Dims result{1, part.output().ElementCount() / inner, inner};
  const auto zeros = [&](int64_t height) {
    return part.AddBroadcast(part.AddScalar(element, 0, 3), {1, height, inner});
  };
  // A few rows are copies between runs of zeros, which needs no indexed transfers.
  if (constexpr int64_t kFewRows = 32; count > kFewRows) {
    const ValueId operands[] = {zeros(result[1]), part.AddIntegers({DataType::kInt32, {1, count}}, rows), updates};
    return part.Write(part.Add(ir::Scatter{}, {std::begin(operands), std::end(operands)}, {element, result}));
  }
  std::vector<ValueId> pieces;
  int64_t next = 0;
  for (const auto& [row, update] : update_of_row) {
    if (row > next) pieces.push_back(zeros(row - next));
    pieces.push_back(part.AddAxisSlice(updates, 1, update, 1));
    next = row + 1;
  }
  if (next < result[1]) pieces.push_back(zeros(result[1] - next));
  return part.Write(part.AddConcat(std::move(pieces), 1));
}

// A block's row is contiguous on both sides, so there is one copy for each row of the block.
Status ImportDepthToSpace(PartBuilder& part) {
  const int64_t block = part.options.block_size;
  MARKEB_RETURN_IF_ERROR(CheckPieces(block));
  const Dims& shape = part.input().shape;
  const int64_t depth = shape[3] / block;
  ir::Concat rows;
  std::vector<ValueId> pieces;
  for (int64_t row = 0; row < block; ++row) {
    pieces.push_back(part.AddAxisSlice(part.Read(), 3, row * depth, depth));
    rows.places.push_back(PhasePlace({block}, row, 4));
  }
  const ir::Type type{ElementOf(part.input()), {shape[0], shape[1] * block, shape[2], depth}};
  return part.Write(part.Add(std::move(rows), std::move(pieces), type));
}

Status ImportSpaceToDepth(PartBuilder& part) {
  const int64_t block = part.options.block_size;
  MARKEB_RETURN_IF_ERROR(CheckPieces(block));
  const Dims& shape = part.input().shape;
  const ValueId x = part.AddReshape(part.Read(), {shape[0], shape[1], shape[2] / block, shape[3] * block});
  std::vector<ValueId> pieces;
  for (int64_t row = 0; row < block; ++row) pieces.push_back(part.AddAxisSlice(x, 1, row, shape[1] / block, block));
  return part.Write(part.AddConcat(std::move(pieces), 3));
}

Status ImportSpaceToBatch(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(const Dims block, part.Parameter(1, "block sizes"));
  MARKEB_ASSIGN_OR_RETURN(const Margins margins, ReadMargins(part, 2, 1));
  MARKEB_ASSIGN_OR_RETURN(const int64_t fill, RealZero(part.output()));
  MARKEB_RETURN_IF_ERROR(CheckPieces(Product(block)));
  const ValueId x = part.AddPad(part.Read(), margins.before, margins.after, fill);
  Dims size = part.output().shape;
  size[0] = part.input().shape[0];
  std::vector<ValueId> pieces;
  for (int64_t phase = 0; phase < Product(block); ++phase) {
    const ir::Slice place = PhasePlace(block, phase, size.size());
    pieces.push_back(part.AddSlice(x, place.begin, size, place.step));
  }
  return part.Write(part.AddConcat(std::move(pieces), 0));
}

Status ImportBatchToSpace(PartBuilder& part) {
  MARKEB_ASSIGN_OR_RETURN(const Dims block, part.Parameter(1, "block sizes"));
  MARKEB_ASSIGN_OR_RETURN(const Margins crops, ReadMargins(part, 2, 1));
  MARKEB_RETURN_IF_ERROR(CheckPieces(Product(block)));
  const Dims& result = part.output().shape;
  ir::Type whole{ElementOf(part.input()), result};
  for (size_t axis = 0; axis < result.size(); ++axis) whole.shape[axis] += crops.before[axis] + crops.after[axis];
  ir::Concat phases;
  std::vector<ValueId> pieces;
  for (int64_t phase = 0; phase < Product(block); ++phase) {
    pieces.push_back(part.AddAxisSlice(part.Read(), 0, phase * result[0], result[0]));
    phases.places.push_back(PhasePlace(block, phase, result.size()));
  }
  return part.Write(part.AddSlice(part.Add(std::move(phases), std::move(pieces), whole), crops.before, result));
}

}  // namespace markeb::tflite
