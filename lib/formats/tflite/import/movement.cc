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
StatusOr<ValueId> ReadJoinedPiece(Site& site, size_t slot) {
  const Affine from = AffineOf(site.input(slot));
  const Affine to = AffineOf(site.output());
  const bool compared = site.op.code == Builtin::kConcatenation && SizeOf(to.type) < 4;
  if (!compared || from == to || site.output().type == TensorType::kBool) return site.Read(slot);
  if (to.type != DataType::kUint8) {
    return Unsupported("input '%s' is not quantised like the output, as %s must be; put a QUANTIZE before it",
                       site.input(slot).name, NameOf(site.output().type));
  }
  MARKEB_RETURN_IF_ERROR(CheckQuantized(site.input(slot)));
  MARKEB_RETURN_IF_ERROR(CheckQuantized(site.output()));
  const float scale = from.scale * (1 / to.scale);
  const float bias = static_cast<float>(-from.zero_point) * scale;
  const auto rescale = [&](int32_t q) { return RoundToInteger(static_cast<float>(q) * scale + bias) + to.zero_point; };
  return ir::AddByteTable(site, site.Read(slot), Tabulate(from.type, to.type, rescale), to.type);
}

struct Margins {
  Dims before;
  Dims after;
};

// The pairs in `slot`, for the axes from `first_axis` on.
StatusOr<Margins> ReadMargins(const Site& site, size_t slot, size_t first_axis) {
  MARKEB_ASSIGN_OR_RETURN(const Dims pairs, site.Parameter(slot, "margins"));
  const size_t rank = site.input().shape.size();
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

Status WriteGather(Site& site, size_t values_slot, size_t indices_slot) {
  const Tensor& indices = site.input(indices_slot);
  const Dims& shape = site.input(values_slot).shape;
  const size_t axis = NormalAxis(site.options.axis, site.input(values_slot).rank());
  const size_t batch_axes = NormalAxis(site.options.batch_dims, indices.rank());
  const int64_t batches = ir::AxesProduct(shape, 0, batch_axes);
  const std::optional<Dims> positions = indices.Integers();
  if (positions && batches == 1 && ir::CountRuns(*positions) <= kMostPieces) {
    return site.Write(ir::AddTake(site, site.Read(values_slot), axis, *positions));
  }
  const int64_t outer = ir::AxesProduct(shape, 0, axis);
  const int64_t count = indices.ElementCount() / batches;
  const int64_t inner = ir::AxesProduct(shape, axis + 1, shape.size());
  const ValueId values = site.AddReshape(site.Read(values_slot), {outer, shape[axis], inner});
  ValueId rows = site.AddReshape(ir::AddCast(site, site.Read(indices_slot), DataType::kInt32), {batches, 1, count});
  rows = site.AddReshape(site.AddBroadcast(rows, {batches, outer / batches, count}), {outer, count});
  return site.Write(site.Add(ir::Gather{}, {values, rows}, {site.element(values), {outer, count, inner}}));
}

}  // namespace

Status ImportReshape(Site& site) { return site.Write(site.Read()); }

Status ImportSlice(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const ResolvedSlice slice, ResolveSlice(site.subgraph, site.op));
  Dims begin, size, step;
  for (const AxisRange& range : slice.ranges) {
    begin.push_back(std::min(range.begin, range.begin + (range.count - 1) * range.step));
    size.push_back(range.count);
    step.push_back(std::abs(range.step));
  }
  ValueId x = site.AddSlice(site.Read(), begin, size, step);
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (slice.ranges[axis].step < 0) x = site.AddReverse(x, axis);
  }
  return site.Write(x);
}

Status ImportSplit(Site& site) {
  const Builtin code = site.op.code;
  Dims axes{site.options.axis};
  if (code != Builtin::kUnpack) {
    MARKEB_ASSIGN_OR_RETURN(axes, site.Parameter(code == Builtin::kSplit ? 0 : 2, "axis"));
  }
  const size_t data = code == Builtin::kSplit ? 1 : 0;
  const size_t axis = NormalAxis(axes[0], site.input(data).rank());
  int64_t begin = 0;
  for (size_t slot = 0; slot < site.op.outputs.size(); ++slot) {
    const int64_t size = code == Builtin::kUnpack ? 1 : site.output(slot).shape[axis];
    MARKEB_RETURN_IF_ERROR(site.Write(site.AddAxisSlice(site.Read(data), axis, begin, size), slot));
    begin += size;
  }
  return OkStatus();
}

Status ImportJoin(Site& site) {
  if (site.options.activation != Activation::kNone) {
    return Unsupported("the kernels take no fused activation here; make it an operator of its own");
  }
  Dims shape = site.output().shape;
  if (shape.empty()) return site.Write(site.Read());
  const size_t axis = NormalAxis(site.options.axis, site.output().rank());
  std::vector<ValueId> pieces;
  for (size_t slot = 0; slot < site.op.inputs.size(); ++slot) {
    MARKEB_ASSIGN_OR_RETURN(const ValueId piece, ReadJoinedPiece(site, slot));
    shape[axis] = site.op.code == Builtin::kPack ? 1 : site.input(slot).shape[axis];
    pieces.push_back(site.AddReshape(piece, shape));
  }
  return site.Write(site.AddConcat(std::move(pieces), axis));
}

Status ImportPad(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Margins margins, ReadMargins(site, 1, 0));
  int64_t fill = 0;
  if (site.has_input(2)) {
    MARKEB_ASSIGN_OR_RETURN(const Dims value, site.Parameter(2, "fill value"));
    if (site.input(2).type != site.input().type) {
      return Unsupported("its fill must be one %s value; convert the model again", NameOf(site.input().type));
    }
    fill = value[0];
  } else {
    MARKEB_ASSIGN_OR_RETURN(fill, RealZero(site.output()));
  }
  return site.Write(site.AddPad(site.Read(), margins.before, margins.after, fill));
}

Status ImportMirrorPad(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Margins margins, ReadMargins(site, 1, 0));
  const int64_t skipped = site.options.symmetric ? 0 : 1;
  ValueId x = site.Read();
  for (size_t axis = margins.before.size(); axis-- > 0;) {
    const int64_t size = site.input().shape[axis];
    const int64_t before = margins.before[axis];
    const int64_t after = margins.after[axis];
    const auto mirrored = [&](int64_t begin, int64_t count) {
      return site.AddReverse(site.AddAxisSlice(x, axis, begin, count), axis);
    };
    std::vector<ValueId> pieces;
    if (before > 0) pieces.push_back(mirrored(skipped, before));
    pieces.push_back(x);
    if (after > 0) pieces.push_back(mirrored(size - skipped - after, after));
    x = site.AddConcat(std::move(pieces), axis);
  }
  return site.Write(x);
}

// Also BROADCAST_TO, which tiles only axes of size 1.
Status ImportTile(Site& site) {
  Dims multiples = site.output().shape;
  const Dims shape = ir::WithRank(site.input().shape, multiples.size());
  for (size_t axis = 0; axis < multiples.size(); ++axis) multiples[axis] /= shape[axis];
  return site.Write(ir::AddTile(site, site.AddReshape(site.Read(), shape), multiples));
}

Status ImportTranspose(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(Dims permutation, site.Parameter(1, "permutation"));
  for (int64_t& axis : permutation) axis = static_cast<int64_t>(NormalAxis(axis, site.input().rank()));
  return site.Write(site.AddTranspose(site.Read(), std::move(permutation)));
}

Status ImportReverse(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Dims axes, site.Parameter(1, "axes"));
  std::vector<bool> reversed(site.input().shape.size());
  ValueId x = site.Read();
  for (int64_t given : axes) {
    const size_t axis = NormalAxis(given, site.input().rank());
    if (axis >= reversed.size() || reversed[axis])
      return Unsupported("axis %d is repeated or absent; remove it", given);
    reversed[axis] = true;
    x = site.AddReverse(x, axis);
  }
  return site.Write(x);
}

Status ImportGather(Site& site) {
  const TensorType type = site.input(1).type;
  if (type != TensorType::kInt16 && type != TensorType::kInt32 && type != TensorType::kInt64)
    return RefuseIndices(site.input(1));
  return WriteGather(site, /*values_slot=*/0, /*indices_slot=*/1);
}

Status ImportEmbeddingLookup(Site& site) {
  if (site.input(0).type != TensorType::kInt32) return RefuseIndices(site.input(0));
  return WriteGather(site, /*values_slot=*/1, /*indices_slot=*/0);
}

Status ImportScatter(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Dims indices, site.Parameter(0, "indices"));
  const Dims& shape = site.output().shape;
  const auto indexed = static_cast<size_t>(site.input(0).shape.back());
  const int64_t inner = ir::AxesProduct(shape, indexed, shape.size());
  const auto count = static_cast<int64_t>(indices.size() / indexed);
  std::map<int64_t, int64_t> update_of_row;
  Dims rows;
  for (int64_t update = 0; update < count; ++update) {
    int64_t row = 0;
    for (size_t axis = 0; axis < indexed; ++axis) {
      const int64_t index = indices[update * indexed + axis];
      if (index < 0 || index >= shape[axis]) return Unsupported("index %d is out of range; correct the model", index);
      row = row * shape[axis] + index;
    }
    if (!update_of_row.emplace(row, update).second) {
      return Unsupported("it adds two updates to row %d; give each row at most one", row);
    }
    rows.push_back(row);
  }
  const DataType element = ElementOf(site.output());
  const ValueId updates = site.AddReshape(site.Read(1), {1, count, inner});
  const Dims result{1, site.output().ElementCount() / inner, inner};
  const auto zeros = [&](int64_t height) {
    return site.AddBroadcast(site.AddScalar(element, 0, 3), {1, height, inner});
  };
  // A few rows are copies between runs of zeros, which needs no indexed transfers.
  if (constexpr int64_t kFewRows = 32; count > kFewRows) {
    const ValueId operands[] = {zeros(result[1]), site.AddIntegers({DataType::kInt32, {1, count}}, rows), updates};
    return site.Write(site.Add(ir::Scatter{}, {std::begin(operands), std::end(operands)}, {element, result}));
  }
  std::vector<ValueId> pieces;
  int64_t next = 0;
  for (const auto& [row, update] : update_of_row) {
    if (row > next) pieces.push_back(zeros(row - next));
    pieces.push_back(site.AddAxisSlice(updates, 1, update, 1));
    next = row + 1;
  }
  if (next < result[1]) pieces.push_back(zeros(result[1] - next));
  return site.Write(site.AddConcat(std::move(pieces), 1));
}

// A block's row is contiguous on both sides, so there is one copy for each row of the block.
Status ImportDepthToSpace(Site& site) {
  const int64_t block = site.options.block_size;
  MARKEB_RETURN_IF_ERROR(CheckPieces(block));
  const Dims& shape = site.input().shape;
  const int64_t depth = shape[3] / block;
  ir::Concat rows;
  std::vector<ValueId> pieces;
  for (int64_t row = 0; row < block; ++row) {
    pieces.push_back(site.AddAxisSlice(site.Read(), 3, row * depth, depth));
    rows.places.push_back(PhasePlace({block}, row, 4));
  }
  const ir::Type type{ElementOf(site.input()), {shape[0], shape[1] * block, shape[2], depth}};
  return site.Write(site.Add(std::move(rows), std::move(pieces), type));
}

Status ImportSpaceToDepth(Site& site) {
  const int64_t block = site.options.block_size;
  MARKEB_RETURN_IF_ERROR(CheckPieces(block));
  const Dims& shape = site.input().shape;
  const ValueId x = site.AddReshape(site.Read(), {shape[0], shape[1], shape[2] / block, shape[3] * block});
  std::vector<ValueId> pieces;
  for (int64_t row = 0; row < block; ++row) pieces.push_back(site.AddAxisSlice(x, 1, row, shape[1] / block, block));
  return site.Write(site.AddConcat(std::move(pieces), 3));
}

Status ImportSpaceToBatch(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Dims block, site.Parameter(1, "block sizes"));
  MARKEB_ASSIGN_OR_RETURN(const Margins margins, ReadMargins(site, 2, 1));
  MARKEB_ASSIGN_OR_RETURN(const int64_t fill, RealZero(site.output()));
  MARKEB_RETURN_IF_ERROR(CheckPieces(Product(block)));
  const ValueId x = site.AddPad(site.Read(), margins.before, margins.after, fill);
  Dims size = site.output().shape;
  size[0] = site.input().shape[0];
  std::vector<ValueId> pieces;
  for (int64_t phase = 0; phase < Product(block); ++phase) {
    const ir::Slice place = PhasePlace(block, phase, size.size());
    pieces.push_back(site.AddSlice(x, place.begin, size, place.step));
  }
  return site.Write(site.AddConcat(std::move(pieces), 0));
}

Status ImportBatchToSpace(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Dims block, site.Parameter(1, "block sizes"));
  MARKEB_ASSIGN_OR_RETURN(const Margins crops, ReadMargins(site, 2, 1));
  MARKEB_RETURN_IF_ERROR(CheckPieces(Product(block)));
  const Dims& result = site.output().shape;
  ir::Type whole{ElementOf(site.input()), result};
  for (size_t axis = 0; axis < result.size(); ++axis) whole.shape[axis] += crops.before[axis] + crops.after[axis];
  ir::Concat phases;
  std::vector<ValueId> pieces;
  for (int64_t phase = 0; phase < Product(block); ++phase) {
    pieces.push_back(site.AddAxisSlice(site.Read(), 0, phase * result[0], result[0]));
    phases.places.push_back(PhasePlace(block, phase, result.size()));
  }
  return site.Write(site.AddSlice(site.Add(std::move(phases), std::move(pieces), whole), crops.before, result));
}

}  // namespace markeb::tflite
