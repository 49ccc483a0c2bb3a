#include "packing/kernel_list.h"

#include <algorithm>

#include "packing/footprint.h"
#include "packing/loop_nest.h"

namespace markeb::packing {
namespace {

// Far more than a command stream of 16 MiB can hold.
constexpr size_t kMaxKernels = 1 << 20;

// The most outputs of one operation along an axis, such that its input is within the limit too.
int64_t LongestRun(const WindowAxis& axis, int64_t outputs) {
  if (outputs == 1 || (outputs - 1) * axis.stride + axis.Extent() <= target::kMaxAxis) return target::kMaxAxis;
  return std::max<int64_t>(2, RoundDown((target::kMaxAxis - axis.Extent()) / axis.stride + 1, 2));
}

// A map that has only gained last axes of size 1 keeps its rows, and so can cascade with its neighbours.
void DropAddedAxes(std::span<Strided> operands) {
  while (operands.back().shape.size() > 4 && operands.back().shape.back() == 1) {
    for (Strided& operand : operands) {
      operand.shape.pop_back();
      operand.strides.pop_back();
    }
  }
}

Strided AsBytes(const Strided& dense) {
  return {dense.storage, DataType::kUint8, dense.offset, {Product(dense.shape) * SizeOf(dense.type)}, {1}};
}

// Rows of a matrix as a map.
Strided AsMap(const Strided& matrices, int64_t width) {
  return *Reshaped(matrices, {matrices.shape[0], matrices.shape[1] / width, width, matrices.shape[2]});
}

View WholeView(const Strided& dense) { return MakeView(dense, dense.offset, {1, 1, Product(dense.shape)}, 0, 0); }

}  // namespace

const OutputStage& CopyStage() {
  static const OutputStage kStage;
  return kStage;
}

Status KernelList::Add(Kernel kernel) {
  kernel.source_op = source_op;
  written_width_.resize(packed_.storages.size());
  int64_t& width = written_width_[kernel.output().storage.index];
  if (width == 0 && kernel.output().shape.h > 1) width = kernel.output().shape.w;

  const Hwc shape = kernel.shape;
  const Hwc most{LongestRun(kernel.window.y, shape.h), LongestRun(kernel.window.x, shape.w), target::kMaxAxis};
  const int64_t parts = CeilDiv(shape.h, most.h) * CeilDiv(shape.w, most.w) * CeilDiv(shape.c, most.c);
  if (packed_.kernels.size() + parts > kMaxKernels) {
    return Unsupported("it would take more than %d hardware operations; make its tensors smaller", kMaxKernels);
  }
  if (parts == 1 || kernel.engine != Engine::kNpu) {
    packed_.kernels.push_back(std::move(kernel));
    return OkStatus();
  }
  for (int64_t y = 0; y < shape.h; y += most.h) {
    for (int64_t x = 0; x < shape.w; x += most.w) {
      for (int64_t c = 0; c < shape.c; c += most.c) {
        const Hwc size{std::min(most.h, shape.h - y), std::min(most.w, shape.w - x), std::min(most.c, shape.c - c)};
        packed_.kernels.push_back(Restricted(kernel, {{y, x, c}, size}));
      }
    }
  }
  return OkStatus();
}

Status KernelList::AddForEachImage(Kernel kernel, Strided input, Strided output) {
  const bool row_by_row = kernel.window.y == WindowAxis{} && kernel.window.upscale == Upscale::kNone &&
                          !IsResize(kernel.function) && input.shape[1] == output.shape[1];
  if (row_by_row) {
    // No window spans two rows, so the images can be stacked.
    const auto stacked = [](const Strided& s) {
      return Reshaped(s, {1, s.shape[0] * s.shape[1], s.shape[2], s.shape[3]});
    };
    if (auto stacked_input = stacked(input), stacked_output = stacked(output); stacked_input && stacked_output) {
      input = *std::move(stacked_input);
      output = *std::move(stacked_output);
    }
  }
  for (int64_t image = 0; image < output.shape[0]; ++image) {
    kernel.inputs[0].view = ImageOf(input, image);
    kernel.outputs = {ImageOf(output, image)};
    kernel.shape = kernel.output().shape;
    MARKEB_RETURN_IF_ERROR(Add(kernel));
  }
  return OkStatus();
}

std::optional<int32_t> KernelList::ScalarOf(const Strided& operand) const {
  const Storage& storage = packed_.storage(operand.storage);
  const bool fits = 8 * SizeOf(operand.type) <= npu_.has.scalar_bits;
  if (storage.role != Role::kConstant || Product(operand.shape) != 1 || !fits) return std::nullopt;
  return static_cast<int32_t>(LoadElement(operand.type, storage.data->data() + operand.offset));
}

// The row width that the operands were written with or, failing that, the one in their shape.
int64_t KernelList::WidthOf(std::span<const Strided> operands) const {
  const ir::Dims& shape = operands.back().shape;
  const int64_t pixels = shape.empty() ? 1 : Product(shape) / shape.back();
  const int64_t own = shape.size() >= 3 ? shape[shape.size() - 2] : pixels;
  if (own > 1 && own < pixels) return own;
  for (const Strided& operand : operands) {
    const size_t index = operand.storage.index;
    if (index < written_width_.size() && written_width_[index] > 0 && pixels % written_width_[index] == 0) {
      return written_width_[index];
    }
  }
  return 0;
}

Status KernelList::AddElementwise(const ir::Elementwise& op, std::vector<Strided> operands, const Strided& output) {
  const bool binary = operands.size() == 2;
  Operand lhs{.stage = op.lhs};
  Operand rhs{.stage = op.rhs};
  if (binary) rhs.scalar = ScalarOf(operands[1]);
  if (binary && !rhs.scalar) lhs.scalar = ScalarOf(operands[0]);

  for (Strided& operand : operands) operand = BroadcastTo(operand, output.shape);
  operands.push_back(output);
  DropAddedAxes(operands);
  const NestOptions options{.width = WidthOf(operands), .fill_channels = npu_.has.padded_depth};
  MARKEB_ASSIGN_OR_RETURN(const std::vector<NestTile> tiles, TileNest(operands, options));
  for (const NestTile& tile : tiles) {
    const auto place = [](Operand& operand, const View& view) {
      operand.view = view;
      if (operand.scalar) operand.view.storage = {};
    };
    Kernel kernel{.function = op.function, .shape = tile.shape, .outputs = {tile.views.back()}, .stage = &op.stage};
    place(lhs, tile.views[0]);
    kernel.inputs = {lhs};
    if (binary) {
      place(rhs, tile.views[1]);
      // Every NPU can broadcast its IFM2, and take a scalar for it.
      const auto fills = [&](const Operand& operand) { return !operand.scalar && operand.view.shape == tile.shape; };
      kernel.reversed_operands = !fills(lhs) && (fills(rhs) || lhs.scalar);
      kernel.inputs.insert(kernel.reversed_operands ? kernel.inputs.begin() : kernel.inputs.end(), rhs);
    }
    MARKEB_RETURN_IF_ERROR(Add(std::move(kernel)));
  }
  return OkStatus();
}

Status KernelList::AddConversion(const Strided& input, int32_t zero_point, const OutputStage& stage,
                                 const Strided& output) {
  Strided operands[] = {input, output};
  DropAddedAxes(operands);
  // The output stage cannot reorder 64-bit elements.
  const bool permutes = npu_.has.permuted_stores && SizeOf(output.type) <= 4;
  const NestOptions options{.width = WidthOf(operands), .fill_channels = true, .permuted_stores = permutes};
  MARKEB_ASSIGN_OR_RETURN(const std::vector<NestTile> tiles, TileNest(operands, options));
  for (const NestTile& tile : tiles) {
    MARKEB_RETURN_IF_ERROR(Add({.shape = tile.shape,
                                .inputs = {{tile.views[0], {.zero_point = zero_point}}},
                                .outputs = {tile.views[1]},
                                .order = tile.order,
                                .stage = &stage}));
  }
  return OkStatus();
}

Status KernelList::AddCopy(Strided source, Strided destination) {
  // A copy is a pool. Wide elements move in 16-bit pieces, unless the NPU can transpose them whole.
  const bool contiguous = HasContiguousChannels(source) && HasContiguousChannels(destination);
  const bool whole = source.type == DataType::kInt32 && npu_.has.int32_pools && npu_.has.permuted_stores && !contiguous;
  if (SizeOf(source.type) > 1 && !whole) {
    for (Strided* side : {&source, &destination}) {
      ir::Dims shape = side->shape;
      *side = InPieces(*side, DataType::kInt16);
      const int64_t pieces = side->shape.back();
      if (shape.empty() || (pieces > 1 && !contiguous)) continue;
      shape.back() *= pieces;
      *side = *Reshaped(*side, shape);
    }
  }
  return AddConversion(source, 0, CopyStage(), destination);
}

Status KernelList::AddMatMul(const ir::MatMul& op, const Strided& lhs, const Strided& rhs, const Strided& output) {
  const int64_t rows = lhs.shape[1];
  const int64_t width = ChooseWidth(rows, 0);
  const Strided lhs_map = AsMap(lhs, width);
  const Strided rhs_map = AsMap(rhs, rhs.shape[1]);
  const Strided output_map = AsMap(output, width);
  for (int64_t batch = 0; batch < output.shape[0]; ++batch) {
    const View result = ImageOf(output_map, batch);
    MARKEB_RETURN_IF_ERROR(Add({.function = Function::kMatMul,
                                .shape = result.shape,
                                .inputs = {{ImageOf(lhs_map, batch), {.zero_point = op.lhs_zero_point}},
                                           {ImageOf(rhs_map, batch % rhs.shape[0]), {.zero_point = op.rhs_zero_point}}},
                                .outputs = {result},
                                .stage = &op.stage}));
  }
  return OkStatus();
}

Status KernelList::AddStreamedMatMul(const ir::MatMul& op, const Strided& lhs, const Strided& weights,
                                     const StreamedWeights& streamed, const Strided& output) {
  // An odd count of rows fills the micro-blocks best as one row of the map.
  const int64_t rows = lhs.shape[1];
  const int64_t width = rows % 2 == 0 ? ChooseWidth(rows, 0) : rows;
  for (int64_t batch = 0; batch < output.shape[0]; ++batch) {
    const View result = ImageOf(AsMap(output, width), batch);
    MARKEB_RETURN_IF_ERROR(
        Add({.function = Function::kMatMul,
             .shape = result.shape,
             .inputs = {{ImageOf(AsMap(lhs, width), batch), {.zero_point = op.lhs_zero_point}}, {WholeView(weights)}},
             .outputs = {result},
             .stage = &op.stage,
             .streamed = streamed}));
  }
  return OkStatus();
}

Status KernelList::AddDma(const Strided& source, const Strided& destination) {
  return Add({.engine = Engine::kCopy,
              .shape = {1, 1, 1},
              .inputs = {{WholeView(source)}},
              .outputs = {WholeView(destination)}});
}

Status KernelList::AddCopyInBursts(const Strided& source, const Strided& destination) {
  constexpr int64_t kRowBytes = 8 * kBrickDepth;
  const int64_t size_bytes = AsBytes(source).shape[0];
  const auto copy = [&](int64_t first, const ir::Dims& shape) {
    const auto part = [&](const Strided& side) {
      return *Reshaped(Sliced(AsBytes(side), {{first}, {1}}, {Product(shape)}), shape);
    };
    return Product(shape) == 0 ? OkStatus() : AddCopy(part(source), part(destination));
  };
  if (size_bytes % kBrickDepth == 0 && size_bytes <= 2 * kRowBytes)
    return copy(0, {size_bytes / kBrickDepth, kBrickDepth});
  MARKEB_RETURN_IF_ERROR(copy(0, {size_bytes / kRowBytes, kRowBytes / kBrickDepth, kBrickDepth}));
  return copy(RoundDown(size_bytes, kRowBytes), {size_bytes % kRowBytes});
}

Strided KernelList::AddScratch(ir::ValueId value, int64_t size_bytes) {
  const ir::Type type{DataType::kUint8, {size_bytes}};
  packed_.storages.push_back({.value = value, .type = type, .size_bytes = size_bytes});
  return Dense({static_cast<int32_t>(packed_.storages.size() - 1)}, type);
}

Strided KernelList::AddConstant(ir::ValueId value, Bytes data) {
  const Strided place = AddScratch(value, std::ssize(data));
  packed_.storages.back().role = Role::kConstant;
  packed_.storages.back().data = std::make_shared<const Bytes>(std::move(data));
  return place;
}

Status KernelList::AddIndexed(Engine engine, const Strided& source, const Strided& indices,
                              const Strided& destination) {
  const auto rows_of = [](const Strided& s, int64_t batch) {
    return ImageOf(*Reshaped(s, {s.shape[0], s.shape[1], 1, s.shape.size() > 2 ? s.shape[2] : 1}), batch);
  };
  for (int64_t batch = 0; batch < source.shape[0]; ++batch) {
    MARKEB_RETURN_IF_ERROR(Add({.engine = engine,
                                .shape = {1, 1, 1},
                                .inputs = {{rows_of(source, batch)}, {rows_of(indices, batch)}},
                                .outputs = {rows_of(destination, batch)}}));
  }
  return OkStatus();
}

void KernelList::AddCpuOperator(std::span<const Strided> inputs, std::span<const Strided> outputs) {
  Kernel kernel{.engine = Engine::kCpu, .shape = {1, 1, 1}, .source_op = source_op};
  for (const Strided& input : inputs) kernel.inputs.push_back({WholeView(input)});
  for (const Strided& output : outputs) kernel.outputs.push_back(WholeView(output));
  packed_.kernels.push_back(std::move(kernel));
}

}  // namespace markeb::packing
