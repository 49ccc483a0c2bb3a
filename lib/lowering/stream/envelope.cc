#include "lowering/stream/envelope.h"

#include "lowering/stream/block_dependency.h"
#include "lowering/stream/scaling.h"
#include "lowering/stream/setup.h"
#include "support/math.h"

namespace markeb::lowering {
namespace {

constexpr int64_t kMaxScaleBytes = (1 << 20) - 1;

Status CheckShape(const Hwc& shape) {
  MARKEB_RETURN_IF_ERROR(CheckRange("the height", shape.h, 1, target::kMaxAxis));
  MARKEB_RETURN_IF_ERROR(CheckRange("the width", shape.w, 1, target::kMaxAxis));
  return CheckRange("the depth", shape.c, 1, target::kMaxAxis);
}

Status CheckBytes(const target::Npu& npu, const char* what, int region, const Range& bytes) {
  if (region < 0 || region >= target::kRegionCount || bytes.begin < 0) {
    return Internal("%s starts at %d in region %d", what, bytes.begin, region);
  }
  if (bytes.end <= int64_t{1} << npu.address_bits) return OkStatus();
  return Unsupported("%s ends at byte %d; addresses have %d bits", what, bytes.end, npu.address_bits);
}

Status CheckMap(const target::Npu& npu, const char* what, const FeatureMap& map, bool may_run_backwards) {
  MARKEB_RETURN_IF_ERROR(CheckShape(map.shape));
  if (map.chain_buffer) return OkStatus();
  const bool bricks = map.layout == Layout::kBricks;
  const bool wraps = map.wrap_row > 0 && map.wrap_row < map.shape.h;
  if (wraps && !bricks) return Internal("%s wraps, which only bricks can", what);

  const int64_t longest = (int64_t{1} << (npu.address_bits - 1)) - 1;
  const int64_t shortest = may_run_backwards && !bricks ? -longest : 1;
  int64_t low_bits = map.base | (wraps ? map.wrap_base : 0);
  for (const auto& [stride, steps] : {std::pair(map.stride_y, map.shape.h > 1),
                                      bricks ? std::pair(map.stride_c, map.shape.c > kBrickDepth)
                                             : std::pair(map.stride_x, map.shape.w > 1 || map.stride_x != 0)}) {
    if (!steps) continue;
    if (stride == 0 || stride < shortest || stride > longest) {
      return Unsupported("%s has a stride of %d bytes; it must be %d to %d, and not 0", what, stride, shortest,
                         longest);
    }
    low_bits |= stride;
  }
  const int64_t alignment = bricks ? target::kAlignment : SizeOf(map.type);
  if ((low_bits & (alignment - 1)) != 0) return Internal("%s is not aligned to %d bytes", what, alignment);
  return CheckBytes(npu, what, map.region, ByteSet(map).Bounds());
}

Status CheckOperand(const target::Npu& npu, const char* what, const KernelOperation& op, const Operand& operand) {
  const DataType type = operand.map.type;
  const int64_t zero_point = operand.stage.zero_point;
  if (SizeOf(type) > 2 && zero_point != 0) {
    return Unsupported("an %s input has zero point %d; it must be 0", NameOf(type), zero_point);
  }
  MARKEB_RETURN_IF_ERROR(CheckRange("an input's zero point", zero_point, MinOf(type), MaxOf(type)));
  if (!operand.scalar) return CheckMap(npu, what, operand.map, false);
  if (!IsBinary(op.function)) return Internal("only a binary function takes a scalar");
  return CheckRange("the scalar", *operand.scalar, MinOf(type), MaxOf(type));
}

Status CheckAxis(const KernelOperation& op, const WindowAxis& axis, int64_t inputs, int64_t outputs) {
  const bool upscaled = op.window.upscale != Upscale::kNone;
  MARKEB_RETURN_IF_ERROR(
      CheckRange(upscaled ? "the stride after upscaling" : "the stride", axis.stride, 1, upscaled ? 1 : 3));
  MARKEB_RETURN_IF_ERROR(CheckRange("the dilation", axis.dilation, 1, HasWeights(op.function) ? 2 : 1));
  MARKEB_RETURN_IF_ERROR(CheckRange("the kernel's side", axis.taps, 1, target::kMaxAxis / axis.dilation));
  for (int64_t pad : {axis.pad_before, axis.pad_after}) {
    MARKEB_RETURN_IF_ERROR(CheckRange("the padding, which must be less than the kernel,", pad, 0, axis.Extent() - 1));
  }
  // No register holds the input's size: it follows from these.
  const int64_t reach = (outputs - 1) * axis.stride + axis.Extent() - axis.pad_before - axis.pad_after;
  const int64_t implied = CeilDiv(reach, upscaled ? 2 : 1);
  if (implied != inputs) return Internal("the windows read %d positions of an axis that has %d", implied, inputs);
  return OkStatus();
}

Status CheckWindow(const KernelOperation& op) {
  const Hwc& input = op.ifm.map.shape;
  MARKEB_RETURN_IF_ERROR(CheckAxis(op, op.window.y, input.h, op.shape.h));
  MARKEB_RETURN_IF_ERROR(CheckAxis(op, op.window.x, input.w, op.shape.w));
  if ((op.function == Function::kDepthSum || op.function == Function::kMatMul) && op.window != Window{}) {
    return Unsupported("a sum over depth or a matrix product must have a plain 1x1 window");
  }
  const int64_t depth = op.function == Function::kDepthSum ? 1 : input.c;
  if (op.function != Function::kConvolution && op.function != Function::kMatMul && op.shape.c != depth) {
    return Internal("the output has depth %d, not %d", op.shape.c, depth);
  }
  if (op.window.upscale == Upscale::kZeros && op.function != Function::kConvolution) {
    return Unsupported("only a convolution can upscale with zeros");
  }
  if (op.window.upscale == Upscale::kNearest && op.function != Function::kDepthwise &&
      op.function != Function::kSumPool && op.function != Function::kAveragePool) {
    return Unsupported("only a depthwise convolution, a sum or an average can upscale by copies");
  }
  return OkStatus();
}

Status CheckBroadcast(const Operand& operand, const Hwc& shape) {
  const Hwc& own = operand.map.shape;
  const auto fits = [](int64_t side, int64_t full) { return side == full || side == 1; };
  if (operand.scalar || (fits(own.h, shape.h) && fits(own.w, shape.w) && fits(own.c, shape.c))) return OkStatus();
  return Internal("an operand of %dx%dx%d cannot fill %dx%dx%d", own.h, own.w, own.c, shape.h, shape.w, shape.c);
}

Status CheckOperands(const target::Npu& npu, const KernelOperation& op) {
  if (op.ifm2.has_value() != (IsBinary(op.function) || op.function == Function::kMatMul)) {
    return Internal("the function has another number of operands");
  }
  const bool compares = op.function >= Function::kEqual && op.function <= Function::kGreaterEqual;
  const bool scales = (op.function == Function::kAdd || op.function == Function::kSub || compares) &&
                      SizeOf(op.ifm.map.type) <= 2 && op.ifm.map.type != DataType::kUint16;
  for (const Operand* operand : {&op.ifm, op.ifm2 ? &*op.ifm2 : nullptr}) {
    if (operand == nullptr) continue;
    MARKEB_RETURN_IF_ERROR(CheckOperand(npu, operand == &op.ifm ? "the IFM" : "IFM2", op, *operand));
    if (IsElementwise(op.function)) MARKEB_RETURN_IF_ERROR(CheckBroadcast(*operand, op.shape));
    if (!scales && WholeFactor(operand->stage) != 1) {
      return Unsupported("only ADD, SUB and comparisons of 8-bit or int16 data can scale their inputs");
    }
  }
  if (op.ifm2 && op.ifm2->map.type != op.ifm.map.type) {
    return Unsupported("the operands are %s and %s; they must have one type", NameOf(op.ifm.map.type),
                       NameOf(op.ifm2->map.type));
  }
  return OkStatus();
}

Status CheckOutputStage(const KernelOperation& op) {
  const OutputStage& stage = *op.stage;
  if (stage.lookup != Lookup::kNone) {
    // In the order of Lookup.
    constexpr DataType kResults[] = {DataType::kUint8, DataType::kInt8,  DataType::kInt32, DataType::kInt16,
                                     DataType::kInt32, DataType::kInt16, DataType::kInt16};
    const DataType result = kResults[static_cast<int>(stage.lookup) - 1];
    if (op.ofm.type != result) return Unsupported("this table gives %s, not %s", NameOf(result), NameOf(op.ofm.type));
    if (stage.wrap) return Unsupported("a table's index must be clamped");
  }
  if ((stage.lookup == Lookup::kTanh || stage.lookup == Lookup::kSigmoid) && stage.zero_point != 0) {
    return Unsupported("the int16 tanh or sigmoid has zero point %d; it must be 0", stage.zero_point);
  }
  const Limits clamp = ClampOf(op);
  if (clamp.min > clamp.max) return Unsupported("the clamp from %d to %d is empty", clamp.min, clamp.max);
  return OkStatus();
}

Status CheckStreams(const target::Npu& npu, const char* what, const std::vector<Span>& spans, int count,
                    int64_t max_bytes) {
  if (spans.size() != count) return Internal("%s has %d parts; this NPU needs %d", what, spans.size(), count);
  for (const Span& span : spans) {
    MARKEB_RETURN_IF_ERROR(CheckSpan(npu, what, span, target::kAlignment));
    if (span.region != spans.front().region) return Internal("%s lies in two regions", what);
    if (span.size_bytes > max_bytes) {
      return Unsupported("%s has %d bytes; the limit is %d", what, span.size_bytes, max_bytes);
    }
  }
  return OkStatus();
}

}  // namespace

Status CheckRange(const char* what, int64_t value, int64_t min, int64_t max) {
  if (value >= min && value <= max) return OkStatus();
  if (min == max) return Unsupported("%s is %d; it must be %d", what, value, min);
  return Unsupported("%s is %d; it must be %d to %d", what, value, min, max);
}

Status CheckSpan(const target::Npu& npu, const char* what, const Span& span, int64_t alignment) {
  if (span.size_bytes < 0 || span.offset % alignment != 0 || span.size_bytes % alignment != 0) {
    return Internal("%s (%d bytes at %d) is not aligned to %d", what, span.size_bytes, span.offset, alignment);
  }
  return CheckBytes(npu, what, span.region, {span.offset, span.offset + span.size_bytes});
}

Status CheckWritable(int region) {
  return region == target::kConstantRegion ? Internal("an operation writes to the constants") : OkStatus();
}

Status CheckKernel(const target::Npu& npu, const KernelOperation& op) {
  if (op.stage == nullptr) return Internal("an operation has no output stage");
  MARKEB_RETURN_IF_ERROR(CheckShape(op.shape));
  MARKEB_RETURN_IF_ERROR(CheckOperands(npu, op));
  MARKEB_RETURN_IF_ERROR(CheckMap(npu, "the OFM", op.ofm, true));
  if (!op.ofm.chain_buffer) MARKEB_RETURN_IF_ERROR(CheckWritable(op.ofm.region));
  if (op.order == StoreOrder::kHwc ? op.ofm.shape != op.shape : op.ofm.shape.Elements() != op.shape.Elements()) {
    return Internal("the OFM does not have the result's shape");
  }
  MARKEB_RETURN_IF_ERROR(CheckOutputStage(op));
  if (IsElementwise(op.function) || IsResize(op.function)) {
    return op.window == Window{} ? OkStatus() : Unsupported("an elementwise operation or a resize has no window");
  }
  MARKEB_RETURN_IF_ERROR(CheckWindow(op));
  if (!HasWeights(op.function)) return OkStatus();
  const int streams = op.weight_format.fast ? 1 : npu.weight_streams;
  MARKEB_RETURN_IF_ERROR(CheckStreams(npu, "the weight stream", op.weights, streams, UINT32_MAX));
  return CheckStreams(npu, "the scale stream", op.scales, npu.cores, kMaxScaleBytes);
}

Status CheckPadding(const Window& window, int64_t max_before, int64_t max_after) {
  MARKEB_RETURN_IF_ERROR(CheckRange("the top padding", window.y.pad_before, 0, max_before));
  MARKEB_RETURN_IF_ERROR(CheckRange("the left padding", window.x.pad_before, 0, max_before));
  MARKEB_RETURN_IF_ERROR(CheckRange("the bottom padding", window.y.pad_after, 0, max_after));
  return CheckRange("the right padding", window.x.pad_after, 0, max_after);
}

Status CheckUnscaled(const char* what, Scale scale) {
  if (IsUnit(scale)) return OkStatus();
  return Unsupported("%s cannot rescale, but its scale is %d / 2^%d", what, scale.multiplier, scale.shift);
}

StatusOr<Scale> ShiftOnly(const char* what, const OutputStage& stage) {
  if (const std::optional<int> shift = AsShift(stage.scale, stage.rounding)) return Scale{1, *shift};
  return Unsupported("%s can only shift its result, but its scale is %d / 2^%d", what, stage.scale.multiplier,
                     stage.scale.shift);
}

Status UnsupportedTypes(const char* what, const KernelOperation& op) {
  return Unsupported("%s cannot go from %s to %s on this NPU", what, NameOf(op.ifm.map.type), NameOf(op.ofm.type));
}

}  // namespace markeb::lowering
