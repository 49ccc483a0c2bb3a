#include "lowering/u55/kernel.h"

#include "cost/u55/shram.h"
#include "lowering/stream/envelope.h"
#include "lowering/stream/scaling.h"
#include "lowering/u55/arithmetic.h"

namespace markeb::lowering::u55 {
namespace {

namespace hw = isa::u55;
using Accepts = RegisterWrite::Accepts;

StatusOr<hw::RoundingMode> RoundingOf(const KernelOperation& op, const Arithmetic& arithmetic) {
  if (arithmetic.rounding == Rounding::kDouble) return hw::RoundingMode::kDouble;
  const bool rounds = HasWeights(op.function) || op.function == Function::kShiftRight || !IsUnit(arithmetic.scale);
  if (arithmetic.rounding == Rounding::kNatural || !rounds) return hw::RoundingMode::kNatural;
  return Unsupported("only a U85 can round %s", arithmetic.rounding == Rounding::kFloor ? "down" : "ties outwards");
}

Status SetOutput(const KernelOperation& op, const Arithmetic& arithmetic, RegisterList& list) {
  MARKEB_ASSIGN_OR_RETURN(const hw::RoundingMode rounding, RoundingOf(op, arithmetic));
  MARKEB_RETURN_IF_ERROR(CheckRange("the scale's shift", arithmetic.scale.shift, 0, isa::kScaleShift.Max()));
  SetAddressing(isa::kOfm, op.ofm, list);
  list.Set(isa::kOfm.precision, PrecisionBits(op.ofm, isa::kOfmPrecisionSize) |
                                    isa::kOfmPrecisionGlobalScale(arithmetic.global_scale) |
                                    hw::kPrecisionRounding(rounding));
  if (!HasWeights(op.function))
    list.SetWithPayload(isa::kOfmScale, arithmetic.scale.shift, arithmetic.scale.multiplier);
  return OkStatus();
}

StatusOr<uint32_t> ActivationBits(const KernelOperation& op, int64_t table_offset) {
  const uint32_t table = hw::kActivationFunction(static_cast<int>(hw::ActivationFunction::kFirstTable) +
                                                 table_offset / hw::kTableSlotBytes);
  switch (op.stage->lookup) {
    case Lookup::kNone:
      return 0;
    case Lookup::kUint8:
    case Lookup::kInt8:
      return table;
    case Lookup::kInt8ToInt32:
      return table | hw::kActivationIndexRange(hw::IndexRange::kInt8);
    case Lookup::kInt16:
      if (ClampOf(op) == LimitsOf(DataType::kInt16)) return table;
      return Unsupported("a 16-bit table cannot follow a clamp in the same operation");
    case Lookup::kInt16ToInt32:
      return Unsupported("only a U85 has tables from 16 to 32 bits");
    case Lookup::kTanh:
    case Lookup::kSigmoid:
      break;
  }
  if (SizeOf(op.ifm.map.type) != 2) return UnsupportedTypes("the built-in tanh or sigmoid", op);
  return hw::kActivationFunction(op.stage->lookup == Lookup::kTanh ? hw::ActivationFunction::kTanh
                                                                   : hw::ActivationFunction::kSigmoid);
}

Status SetActivation(const KernelOperation& op, int64_t table_offset, RegisterList& list) {
  const OutputStage& stage = *op.stage;
  if (stage.wrap) return Unsupported("only a U85 can keep the low bits of a result; this NPU saturates");
  const DataType type = ClampType(stage.lookup, op.ofm.type);
  Limits clamp = ClampOf(op);
  if (type == DataType::kInt32) {
    MARKEB_RETURN_IF_ERROR(CheckRange("a 32-bit output's zero point", stage.zero_point, 0, 0));
    if (clamp != LimitsOf(type))
      return Unsupported("a 32-bit output cannot be clamped to %d..%d", clamp.min, clamp.max);
    clamp = LimitsOf(DataType::kInt16);  // Ignored.
  }
  MARKEB_RETURN_IF_ERROR(CheckRange("the output's zero point", stage.zero_point, MinOf(type), MaxOf(type)));
  MARKEB_ASSIGN_OR_RETURN(const uint32_t activation, ActivationBits(op, table_offset));
  list.Set(isa::kOfm.zero_point, stage.zero_point);
  list.Set(isa::kActivation, activation);
  list.Set(isa::kActivationMin, clamp.min);
  list.Set(isa::kActivationMax, clamp.max);
  return OkStatus();
}

void SetInput(const KernelOperation& op, const Arithmetic& arithmetic, RegisterList& list) {
  const OperandScales scales = arithmetic.operands.value_or(OperandScales{});
  SetAddressing(isa::kIfm, op.ifm.map, list);
  list.Set(isa::kIfm.precision,
           PrecisionBits(op.ifm.map, isa::kIfmPrecisionSize) | hw::kIfmPrecisionOperandScaling(scales.mode));
  list.Set(isa::kIfm.zero_point, op.ifm.stage.zero_point);
  list.Set(isa::kIfmDepthM1, op.ifm.map.shape.c - 1);
  if (!arithmetic.operands) return;
  list.SetWithPayload(hw::kOpaScale, scales.opa.shift, scales.opa.multiplier);
  list.SetWithPayload(hw::kOpbScale, 0, scales.opb,
                      scales.mode == hw::OperandScaling::kBoth16 ? Accepts::kSame : Accepts::kAny);
}

void SetSecondInput(const KernelOperation& op, const cost::u55::ShramLayout& shram, RegisterList& list) {
  const Operand& operand = *op.ifm2;
  list.Set(isa::kIfm2.precision, PrecisionBits(operand.map, isa::kIfmPrecisionSize));
  list.Set(isa::kIfm2.zero_point, operand.stage.zero_point);
  list.Set(isa::kIfm2Broadcast, hw::kBroadcastSwap(op.reversed_operands) |
                                    (operand.scalar ? hw::kBroadcastScalar(1) : BroadcastBits(operand.map, op.shape)));
  if (operand.scalar) return list.Set(hw::kIfm2Scalar, *operand.scalar);
  SetAddressing(isa::kIfm2, operand.map, list);
  list.Set(hw::kIfm2IbStart, shram.ifm2_ib_start);
}

}  // namespace

StatusOr<KernelSetup> SetUpKernel(const target::Npu& npu, const KernelOperation& op, int64_t table_offset) {
  if (op.order != StoreOrder::kHwc || op.weight_format != target::WeightFormat{} || op.ofm.chain_buffer) {
    return Unsupported("only a U85 can permute its output, chain operations or read other weight formats");
  }
  MARKEB_ASSIGN_OR_RETURN(const Arithmetic arithmetic, ArithmeticOf(npu, op));
  KernelSetup setup = {RegisterList(npu.address_bits), arithmetic.start};
  RegisterList& list = setup.registers;
  SetInput(op, arithmetic, list);
  MARKEB_RETURN_IF_ERROR(SetOutput(op, arithmetic, list));
  MARKEB_RETURN_IF_ERROR(SetActivation(op, table_offset, list));

  const cost::Workload geometry = GeometryOf(npu, op);
  const std::optional<cost::u55::ShramLayout> shram = cost::u55::LayOutShram(npu, geometry, op.blocking);
  if (!shram) return Unsupported("the block's buffers do not fit the NPU's memory");
  SetShapes(op, list);
  list.Set(hw::kIfmIbEnd, shram->ib_end);
  list.Set(hw::kAbStart, shram->ab_start);
  list.Set(isa::kAccFormat, static_cast<int>(geometry.wide_accumulator ? hw::AccFormat::kInt40 : hw::AccFormat::kInt32),
           IsElementwise(op.function) ? Accepts::kAny : Accepts::kSame);

  if (op.ifm2) SetSecondInput(op, *shram, list);
  if (!IsElementwise(op.function)) SetWindow(op, list);
  if (HasWeights(op.function)) {
    SetSpans(isa::kWeightRegion, hw::kWeights, op.weights, list);
    SetSpans(isa::kScaleRegion, hw::kScales, op.scales, list);
  }
  return setup;
}

}  // namespace markeb::lowering::u55
