// The meaning of the U55's and U65's registers.
#include "isa/u55/registers.h"
#include "sim/register_file.h"

namespace markeb::sim::u55 {
namespace {

namespace hw = isa::u55;

Status ReadFunction(const isa::Command& command, Kernel& kernel) {
  using enum Function;
  constexpr Function kPools[] = {kMaxPool, kAveragePool, kDepthSum};
  constexpr Function kElementwise[] = {kMul,        kAdd,      kSub, kMin, kMax, kAbs, kAbs, kCountLeadingZeros,
                                       kShiftRight, kShiftLeft};
  if (command.code == isa::kOpConv || command.code == isa::kOpDepthwise) {
    kernel.function = command.code == isa::kOpConv ? kConvolution : kDepthwise;
    return OkStatus();
  }
  const bool is_pool = command.code == isa::kOpPool;
  const std::span<const Function> modes = is_pool ? std::span<const Function>(kPools) : kElementwise;
  if (command.parameter >= modes.size()) return InvalidModel("the operation has no mode %d", command.parameter);
  kernel.function = modes[command.parameter];
  if (!is_pool && command.parameter == static_cast<int>(hw::ElementwiseMode::kLeakyRelu)) {
    kernel.variant = Variant::kLeakyRelu;
  }
  return OkStatus();
}

StatusOr<RoundMode> ReadRounding(uint32_t precision) {
  constexpr RoundMode kModes[] = {RoundMode::kDouble, RoundMode::kTowardsZero, RoundMode::kNatural};
  const uint32_t mode = isa::u55::kPrecisionRounding.Get(precision);
  if (mode >= std::size(kModes)) return InvalidModel("there is no rounding mode %d", mode);
  return kModes[mode];
}

Scaling ReadScale(RegisterReader& registers, isa::Code code, RoundMode rounding) {
  const isa::Command& value = registers.Get(code);
  return {value.payload, value.parameter, rounding};
}

Status ReadSecondOperand(RegisterReader& registers, Kernel& kernel) {
  FeatureMap& map = kernel.ifm2;
  MARKEB_RETURN_IF_ERROR(registers.ReadFormat(isa::kIfm2, map));
  map.zero_point = registers.Number(isa::kIfm2.zero_point, map.type);
  const uint32_t broadcast = registers.Parameter(isa::kIfm2Broadcast);
  kernel.swap_operands = hw::kBroadcastSwap.Get(broadcast) != 0;
  if (hw::kBroadcastScalar.Get(broadcast) != 0) {
    map.storage = Storage::kScalar;
    map.shape = {1, 1, 1};
    map.scalar = registers.Number(hw::kIfm2Scalar, map.type);
  } else {
    registers.ReadAddressing(isa::kIfm2, BroadcastShape(kernel.shape, broadcast), false, map);
    kernel.u55.ifm2_start = static_cast<int>(registers.Parameter(hw::kIfm2IbStart));
  }
  return OkStatus();
}

// The operand that has the 32-bit scale is first shifted left, unseen; the other is shifted by one bit less.
Status ReadOperandScales(RegisterReader& registers, Kernel& kernel) {
  const uint32_t precision = registers.Parameter(isa::kIfm.precision);
  const uint32_t mode = hw::kIfmPrecisionOperandScaling.Get(precision);
  if (mode > 2) return InvalidModel("there is no operand scaling mode %d", mode);
  kernel.u55.operand_scaling = static_cast<hw::OperandScaling>(mode);
  Scaling& first = kernel.swap_operands ? kernel.ifm2_scaling : kernel.ifm_scaling;
  Scaling& second = kernel.swap_operands ? kernel.ifm_scaling : kernel.ifm2_scaling;
  if (kernel.u55.operand_scaling == hw::OperandScaling::kBoth16) {
    first.multiplier = registers.Get(hw::kOpaScale).payload & 0xFFFF;
    second.multiplier = registers.Get(hw::kOpbScale).payload & 0xFFFF;
    return OkStatus();
  }
  MARKEB_ASSIGN_OR_RETURN(const RoundMode rounding, ReadRounding(precision));
  const int32_t hidden_shift = SizeOf(kernel.ifm.type) == 1 ? 20 : 15;
  first = ReadScale(registers, hw::kOpaScale, rounding);
  first.hidden_shift = hidden_shift;
  second.multiplier = 1U << (hidden_shift - 1);
  if (kernel.u55.operand_scaling == hw::OperandScaling::kSecond32) std::swap(first, second);
  return OkStatus();
}

Status ReadOutputScale(RegisterReader& registers, Kernel& kernel) {
  using enum Function;
  const uint32_t precision = registers.Parameter(isa::kOfm.precision);
  MARKEB_ASSIGN_OR_RETURN(kernel.ofm_scaling.rounding, ReadRounding(precision));
  const bool global = isa::kOfmPrecisionGlobalScale.Get(precision) != 0;
  const Function f = kernel.function;
  if (f == kMaxPool || f == kAveragePool || f == kMin || f == kMax || f == kCountLeadingZeros || f == kShiftLeft ||
      f == kShiftRight) {
    if (global) kernel.u55.ignored_scale = ReadScale(registers, isa::kOfmScale, kernel.ofm_scaling.rounding);
    return OkStatus();
  }
  if (!global && !IsElementwise(f)) {
    kernel.per_channel = true;
    for (int core = 0; core < registers.npu().cores; ++core) {
      kernel.scales[core] = registers.ReadSpan(isa::kScaleRegion, hw::kScales[core]);
    }
    return OkStatus();
  }
  if (!global) registers.NoteUnknown("an elementwise operation that scales for each channel");
  kernel.ofm_scaling = ReadScale(registers, isa::kOfmScale, kernel.ofm_scaling.rounding);
  if (kernel.variant == Variant::kLeakyRelu) {
    std::swap(kernel.ifm2_scaling, kernel.ofm_scaling);
  } else if (IsElementwise(f) && SizeOf(kernel.ifm.type) == 4) {
    kernel.u55.ignored_scale = kernel.ofm_scaling;
    kernel.ofm_scaling.multiplier = 1;
  }
  return OkStatus();
}

Status ReadTable(int64_t number, Kernel& kernel) {
  using enum DataType;
  Activation& activation = kernel.activation;
  const DataType index = activation.index_type;
  activation.entry_type = kernel.ofm.type;
  activation.table = {kTableRegion, number * hw::kTableSlotBytes, 256 * SizeOf(kernel.ofm.type)};
  if (index == kernel.ofm.type && SizeOf(index) == 1) {
    activation.lookup = index == kInt8 ? Lookup::kInt8 : Lookup::kUint8;
  } else if (index == kInt8 && kernel.ofm.type == kInt32) {
    activation.lookup = Lookup::kInt8ToInt32;
  } else if (index == kInt16 && kernel.ofm.type == kInt16) {
    activation.lookup = Lookup::kInt16;
    activation.table.size_bytes = target::kTableMemoryBytes;
  } else {
    return InvalidModel("no table is known to map %s to %s", NameOf(index), NameOf(kernel.ofm.type));
  }
  return OkStatus();
}

Status ReadActivation(RegisterReader& registers, Kernel& kernel) {
  Activation& activation = kernel.activation;
  const uint32_t bits = registers.Parameter(isa::kActivation);
  const auto range = static_cast<hw::IndexRange>(hw::kActivationIndexRange.Get(bits));
  switch (range) {
    case hw::IndexRange::kOfmType:
      activation.index_type = kernel.ofm.type;
      break;
    case hw::IndexRange::kUint8:
      activation.index_type = DataType::kUint8;
      break;
    case hw::IndexRange::kInt8:
      activation.index_type = DataType::kInt8;
      break;
    case hw::IndexRange::kInt16:
      activation.index_type = DataType::kInt16;
      break;
    default:
      return InvalidModel("ACTIVATION 0x%04x names no index range", bits);
  }
  activation.min = registers.Number(isa::kActivationMin, kernel.ofm.type);
  activation.max = registers.Number(isa::kActivationMax, kernel.ofm.type);
  activation.clamps = SizeOf(activation.index_type) < 4;

  using enum hw::ActivationFunction;
  const auto function = static_cast<hw::ActivationFunction>(hw::kActivationFunction.Get(bits));
  const int table = static_cast<int>(function) - static_cast<int>(kFirstTable);
  if (table >= 0 && table < 8) return ReadTable(table, kernel);
  if (range != hw::IndexRange::kOfmType) registers.NoteUnknown("an index range without a table");
  if (function == kTanh || function == kSigmoid) {
    activation.lookup = function == kTanh ? Lookup::kTanh : Lookup::kSigmoid;
  } else if (function != kNone) {
    return InvalidModel("ACTIVATION 0x%04x names no function", bits);
  }
  return OkStatus();
}

Status ReadResources(RegisterReader& registers, Kernel& kernel) {
  const target::Npu& npu = registers.npu();
  kernel.blocking.micro_block = npu.micro_block;
  kernel.u55.input_end = static_cast<int>(registers.Parameter(hw::kIfmIbEnd));
  kernel.u55.accumulator_start = static_cast<int>(registers.Parameter(hw::kAbStart));
  if (npu.family == target::Family::kU65) kernel.u55.cores = static_cast<int>(registers.Count(hw::kParallelMode));
  const uint32_t format = registers.Parameter(isa::kAccFormat);
  if (format > 2) return InvalidModel("there is no accumulator format %d", format);
  if (format == static_cast<int>(hw::AccFormat::kFloat16)) registers.NoteUnknown("16-bit accumulators");
  kernel.wide_accumulator = format == static_cast<int>(hw::AccFormat::kInt40);
  for (int core = 0; core < npu.cores && HasWeights(kernel.function); ++core) {
    kernel.weights[core] = registers.ReadSpan(isa::kWeightRegion, hw::kWeights[core]);
  }
  return OkStatus();
}

Status ReadInputs(RegisterReader& registers, Kernel& kernel) {
  Hwc input = kernel.shape;
  if (IsElementwise(kernel.function)) {
    if (registers.Parameter(isa::kIfmUpscale) != 0) registers.NoteUnknown("upscaling in an elementwise operation");
  } else {
    MARKEB_ASSIGN_OR_RETURN(input, registers.ReadWindow(kernel));
    const Window& w = kernel.window;
    if (kernel.function == Function::kAveragePool &&
        w.y.pad_before + w.y.pad_after + w.x.pad_before + w.x.pad_after == 0) {
      kernel.function = Function::kSumPool;
    }
  }
  if (registers.Count(isa::kIfmDepthM1) != input.c) registers.NoteUnknown("an IFM depth that is not the OFM's");
  MARKEB_RETURN_IF_ERROR(registers.ReadFormat(isa::kIfm, kernel.ifm));
  kernel.ifm.zero_point = registers.Number(isa::kIfm.zero_point, kernel.ifm.type);
  registers.ReadAddressing(isa::kIfm, input, false, kernel.ifm);
  if (IsBinary(kernel.function)) MARKEB_RETURN_IF_ERROR(ReadSecondOperand(registers, kernel));
  const bool adds = kernel.function == Function::kAdd || kernel.function == Function::kSub;
  return adds ? ReadOperandScales(registers, kernel) : OkStatus();
}

}  // namespace

Status DecodeKernel(const isa::Command& command, RegisterReader& registers, Kernel& kernel) {
  MARKEB_RETURN_IF_ERROR(ReadFunction(command, kernel));
  registers.ReadShapes(kernel);
  MARKEB_RETURN_IF_ERROR(ReadInputs(registers, kernel));
  MARKEB_RETURN_IF_ERROR(registers.ReadFormat(isa::kOfm, kernel.ofm));
  for (const FeatureMap* map : {&kernel.ifm, &kernel.ifm2, &kernel.ofm}) {
    if (map->type == DataType::kInt64) return InvalidModel("an %s has no 64-bit data", registers.npu().name);
  }
  kernel.ofm.zero_point = registers.Number(isa::kOfm.zero_point, kernel.ofm.type);
  registers.ReadAddressing(isa::kOfm, kernel.shape, false, kernel.ofm);
  MARKEB_RETURN_IF_ERROR(ReadOutputScale(registers, kernel));
  MARKEB_RETURN_IF_ERROR(ReadActivation(registers, kernel));
  return ReadResources(registers, kernel);
}

StatusOr<Dma> DecodeDma(RegisterReader& registers) {
  Dma dma = registers.ReadPlainDma();
  // Arm's compiler and the Linux driver disagree on what the U65's strided modes do, and no known stream has them.
  if (isa::kDmaStrideMode.Get(registers.Parameter(isa::kDmaSrcRegion) | registers.Parameter(isa::kDmaDstRegion)) != 0) {
    return InvalidModel("what a strided DMA does on an %s is not known", registers.npu().name);
  }
  if (dma.destination.region == kTableRegion) dma.destination.offset -= hw::TableAddress(registers.npu().shram_banks);
  return dma;
}

}  // namespace markeb::sim::u55
