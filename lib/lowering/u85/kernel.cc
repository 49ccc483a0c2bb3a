#include "lowering/u85/kernel.h"

#include <algorithm>

#include "lowering/stream/envelope.h"
#include "lowering/stream/scaling.h"
#include "lowering/stream/tables.h"
#include "lowering/u85/arithmetic.h"
#include "support/math.h"

namespace markeb::lowering::u85 {
namespace {

namespace hw = isa::u85;
using Accepts = RegisterWrite::Accepts;

Status CheckZeroPoint(DataType type, int64_t zero_point, bool is_output) {
  if (zero_point == 0 || (type == DataType::kUint16 && zero_point == 32768)) return OkStatus();
  if (SizeOf(type) == 8 || (SizeOf(type) > 1 && !is_output)) {
    return Unsupported("an %s map has zero point %d; it must be 0", NameOf(type), zero_point);
  }
  const DataType byte = IsSigned(type) ? DataType::kInt8 : DataType::kUint8;
  return CheckRange("the zero point", zero_point, MinOf(byte), MaxOf(byte));
}

// The region, or the chaining buffer, and the addressing. Returns the fields of the PRECISION register.
uint32_t SetStorage(const isa::MapRegisters& codes, const FeatureMap& map, isa::Field size, RegisterList& list) {
  if (!map.chain_buffer) {
    SetAddressing(codes, map, list);
    return PrecisionBits(map, size);
  }
  list.Set(codes.region, *map.chain_buffer);
  // Arm's streams always declare a chained map as bricks.
  return PrecisionBits(map, size) | isa::kPrecisionBricks(1) | hw::kPrecisionStorage(hw::Storage::kChained);
}

Status SetOperand(const isa::MapRegisters& codes, const Operand& operand, RegisterList& list) {
  MARKEB_RETURN_IF_ERROR(CheckZeroPoint(operand.map.type, operand.stage.zero_point, false));
  list.Set(codes.zero_point, operand.stage.zero_point);
  if (!operand.scalar) {
    list.Set(codes.precision, SetStorage(codes, operand.map, isa::kIfmPrecisionSize, list));
    return OkStatus();
  }
  list.Set(codes.region, 0, Accepts::kAny);
  list.Set(codes.precision,
           PrecisionBits(operand.map, isa::kIfmPrecisionSize) | hw::kPrecisionStorage(hw::Storage::kNone));
  list.SetWithPayload(hw::kOpScalar, 0, *operand.scalar);
  return OkStatus();
}

Status SetElementwiseOperand(const KernelOperation& op, const Operand& operand, bool first, RegisterList& list) {
  MARKEB_RETURN_IF_ERROR(SetOperand(first ? isa::kIfm : isa::kIfm2, operand, list));
  MARKEB_ASSIGN_OR_RETURN(const ScaleFields scale, InputScale(operand.stage));
  list.SetWithPayload(first ? hw::kIfmScale : hw::kIfm2Scale, scale.parameter, scale.multiplier);
  list.Set(first ? hw::kIfmBroadcast : isa::kIfm2Broadcast,
           operand.scalar ? hw::kBroadcastScalar(1) : BroadcastBits(operand.map, op.shape));
  return OkStatus();
}

// There is no swap bit, but either input can be broadcast.
Status SetElementwiseInputs(const KernelOperation& op, RegisterList& list) {
  if (!op.ifm.map.chain_buffer && !(op.ifm2 && op.ifm2->map.chain_buffer)) list.Set(isa::kIfmDepthM1, op.shape.c - 1);
  if (!op.ifm2) return SetElementwiseOperand(op, op.ifm, true, list);
  if (op.ifm.scalar && op.ifm2->scalar) return Unsupported("only one operand can be a scalar");
  MARKEB_RETURN_IF_ERROR(SetElementwiseOperand(op, op.ifm, !op.reversed_operands, list));
  return SetElementwiseOperand(op, *op.ifm2, op.reversed_operands, list);
}

Status SetResizeAxis(const hw::ResizeRegisters& codes, const ResizeAxis& axis, int64_t block, RegisterList& list) {
  const auto [n, d, offset] = axis;
  MARKEB_RETURN_IF_ERROR(CheckRange("a resize's numerator", n, 1, 2048));
  MARKEB_RETURN_IF_ERROR(CheckRange("a resize's denominator", d, 1, 16 * n - 1));
  MARKEB_RETURN_IF_ERROR(CheckRange("a resize's offset", offset, -n, n - 1));
  const int64_t across = (block - 1) * d;
  list.Set(codes.numerator_m1, n - 1);
  list.Set(codes.offset, hw::kResizeOffset(offset));
  list.SetWithPayload(codes.steps, hw::kResizeOneWhole(d / n) | hw::kResizeBlockWhole(across / n),
                      hw::kResizeOneRemainder(d % n) | hw::kResizeBlockRemainder(across % n));
  return OkStatus();
}

Status SetResize(const KernelOperation& op, RegisterList& list) {
  MARKEB_RETURN_IF_ERROR(SetResizeAxis(hw::kResizeY, op.resize_y, op.blocking.block.h, list));
  MARKEB_RETURN_IF_ERROR(SetResizeAxis(hw::kResizeX, op.resize_x, op.blocking.block.w, list));
  const auto last_sample = [](const ResizeAxis& axis, int64_t outputs) {
    return FloorDiv((outputs - 1) * axis.denominator + axis.offset, axis.numerator);
  };
  const Hwc& input = op.ifm.map.shape;
  const int64_t row = last_sample(op.resize_y, op.shape.h);
  const int64_t column = last_sample(op.resize_x, op.shape.w);
  if (row >= input.h || column >= input.w) {
    return Unsupported("a resize samples at (%d, %d), outside its %dx%d input", row, column, input.h, input.w);
  }
  list.Set(isa::kKernelHeightM1, input.h - 1);
  // Not the last column there is, but the last that is used.
  list.Set(isa::kKernelWidthM1, std::min(column + 1, input.w - 1));
  list.Set(isa::kIfm2.zero_point, 0);
  return OkStatus();
}

Status SetInputs(const KernelOperation& op, const Arithmetic& arithmetic, RegisterList& list) {
  if (IsElementwise(op.function)) return SetElementwiseInputs(op, list);
  list.Set(isa::kIfmDepthM1, op.ifm.map.shape.c - 1);
  if (arithmetic.loads_accumulators) {
    Operand unread = op.ifm;
    unread.map.type = DataType::kInt8;
    MARKEB_RETURN_IF_ERROR(SetOperand(isa::kIfm, unread, list));
    MARKEB_RETURN_IF_ERROR(SetOperand(isa::kIfm2, op.ifm, list));
  } else {
    MARKEB_RETURN_IF_ERROR(SetOperand(isa::kIfm, op.ifm, list));
  }
  if (IsResize(op.function)) return SetResize(op, list);
  SetWindow(op, list);
  return op.ifm2 ? SetOperand(isa::kIfm2, *op.ifm2, list) : OkStatus();
}

Status SetWeights(const KernelOperation& op, RegisterList& list) {
  if (op.function != Function::kConvolution && op.weight_format != target::WeightFormat{}) {
    return Unsupported("only a convolution can have fast or sparse weights");
  }
  if (!HasWeights(op.function) && op.function != Function::kMatMul) return OkStatus();
  list.Set(hw::kWeightFormat,
           hw::kWeightFormatFast(op.weight_format.fast) | hw::kWeightFormatSparse(op.weight_format.sparse));
  if (!HasWeights(op.function)) return OkStatus();
  SetSpans(isa::kWeightRegion, hw::kWeights, op.weights, list);
  SetSpans(isa::kScaleRegion, {&hw::kScales, 1}, op.scales, list);
  return OkStatus();
}

StatusOr<uint32_t> OrderBits(const KernelOperation& op) {
  if (op.order == StoreOrder::kHwc) return 0;
  if (op.ofm.type == DataType::kInt64) return Unsupported("a 64-bit output cannot be transposed or reversed");
  const bool reversed = op.order >= StoreOrder::kReverseH;
  if (IsElementwise(op.function) && op.order != StoreOrder::kHcw && op.order != StoreOrder::kChw) {
    return Unsupported("an elementwise operation can store only as HWC, HCW or CHW");
  }
  if (IsResize(op.function) && !reversed) return Unsupported("a resize cannot transpose its output");
  if (reversed) {
    return hw::kOfmPrecisionReverse(static_cast<int>(op.order) - static_cast<int>(StoreOrder::kReverseH) + 1);
  }
  // In the order of StoreOrder.
  constexpr hw::Transpose kTransposes[] = {hw::Transpose::kHwc, hw::Transpose::kWhc, hw::Transpose::kHcw,
                                           hw::Transpose::kWch, hw::Transpose::kChw, hw::Transpose::kCwh};
  return hw::kOfmPrecisionTranspose(kTransposes[static_cast<int>(op.order)]);
}

Status SetOutput(const KernelOperation& op, const Arithmetic& arithmetic, RegisterList& list) {
  MARKEB_ASSIGN_OR_RETURN(const uint32_t order, OrderBits(op));
  MARKEB_ASSIGN_OR_RETURN(const ScaleFields scale, OutputScale(arithmetic.scale, arithmetic.rounding));
  list.Set(isa::kOfm.precision, SetStorage(isa::kOfm, op.ofm, isa::kOfmPrecisionSize, list) | order |
                                    isa::kOfmPrecisionGlobalScale(!HasWeights(op.function)));
  list.SetWithPayload(isa::kOfmScale, scale.parameter, scale.multiplier);
  return OkStatus();
}

Status SetActivation(const target::Npu& npu, const KernelOperation& op, int64_t table_offset, RegisterList& list) {
  // In the order of Lookup.
  constexpr hw::TableType kTables[] = {hw::TableType::kNone,  hw::TableType::kU8U8,   hw::TableType::kS8S8,
                                       hw::TableType::kS8S32, hw::TableType::kS16S16, hw::TableType::kS16S32,
                                       hw::TableType::kTanh,  hw::TableType::kSigmoid};
  const OutputStage& stage = *op.stage;
  const DataType type = ClampType(stage.lookup, op.ofm.type);
  MARKEB_RETURN_IF_ERROR(CheckZeroPoint(type, stage.zero_point, true));
  Limits clamp = ClampOf(op);
  // The limits have 16 bits, so a wider output that spans its type goes unclamped.
  const bool off = stage.wrap || (SizeOf(type) > 2 && clamp == LimitsOf(type));
  const Limits widest = LimitsOf(IsSigned(type) ? DataType::kInt16 : DataType::kUint16);
  if (off) {
    clamp = widest;
  } else if (type == DataType::kInt64 || clamp.min < widest.min || clamp.max > widest.max) {
    return Unsupported("an %s output cannot be clamped to %d..%d", NameOf(type), clamp.min, clamp.max);
  }
  // TFLite's sigmoid is never 0, but the interpolation is for the lowest inputs.
  if (stage.lookup == Lookup::kSigmoid) clamp.min = std::min(std::max<int64_t>(clamp.min, 1), clamp.max);

  const int64_t index = stage.lookup == Lookup::kNone ? 0 : table_offset / TableBytes(npu, stage.lookup);
  list.Set(isa::kOfm.zero_point, stage.zero_point);
  list.Set(isa::kActivation, hw::kActivationTableType(kTables[static_cast<int>(stage.lookup)]) |
                                 hw::kActivationTableIndex(index) | hw::kActivationClampOff(off));
  list.Set(isa::kActivationMin, clamp.min, off ? Accepts::kAny : Accepts::kSame);
  list.Set(isa::kActivationMax, clamp.max, off ? Accepts::kAny : Accepts::kSame);
  return OkStatus();
}

Status SetAccumulators(const target::Npu& npu, const KernelOperation& op, const Arithmetic& arithmetic,
                       RegisterList& list) {
  const Hwc shape = {op.blocking.micro_block.h, op.blocking.micro_block.w};
  const auto found = std::find(hw::kMicroBlockShapes.begin(), hw::kMicroBlockShapes.end(), shape);
  if (found == hw::kMicroBlockShapes.end()) return Internal("there is no micro-block of %dx%d", shape.h, shape.w);
  list.Set(isa::kAccFormat,
           hw::kAccWide(GeometryOf(npu, op).wide_accumulator) |
               hw::kAccInput(arithmetic.loads_accumulators ? hw::AccInput::kIfm2 : hw::AccInput::kReset) |
               hw::kAccMicroBlock(found - hw::kMicroBlockShapes.begin()));
  return OkStatus();
}

}  // namespace

StatusOr<KernelSetup> SetUpKernel(const target::Npu& npu, const KernelOperation& op, int64_t table_offset) {
  MARKEB_ASSIGN_OR_RETURN(const Arithmetic arithmetic, ArithmeticOf(op));
  KernelSetup setup = {RegisterList(npu.address_bits), arithmetic.start};
  RegisterList& list = setup.registers;
  MARKEB_RETURN_IF_ERROR(SetInputs(op, arithmetic, list));
  MARKEB_RETURN_IF_ERROR(SetWeights(op, list));
  MARKEB_RETURN_IF_ERROR(SetOutput(op, arithmetic, list));
  MARKEB_RETURN_IF_ERROR(SetActivation(npu, op, table_offset, list));
  MARKEB_RETURN_IF_ERROR(SetAccumulators(npu, op, arithmetic, list));
  SetShapes(op, list);
  return setup;
}

void ForgetChainedState(RegisterFile& registers) {
  for (const isa::MapRegisters& map : {isa::kIfm, isa::kIfm2}) {
    for (isa::Code code :
         {map.region, map.precision, map.zero_point, map.width0_m1, map.height0_m1, map.height1_m1, map.base[0],
          map.base[1], map.base[2], map.base[3], map.stride_x, map.stride_y, map.stride_c}) {
      registers.Forget(code);
    }
  }
  registers.Forget(isa::kOfm.precision);
}

}  // namespace markeb::lowering::u85
