// The meaning of the U85's registers.
#include <algorithm>

#include "isa/u85/registers.h"
#include "sim/footprint.h"
#include "sim/register_file.h"
#include "support/math.h"

namespace markeb::sim::u85 {
namespace {

namespace hw = isa::u85;

struct Mode {
  isa::Code code;
  int parameter;
  Function function;
  Variant variant = Variant::kPlain;
};

constexpr Mode Pool(hw::PoolMode mode, Function function, Variant variant = Variant::kPlain) {
  return {isa::kOpPool, static_cast<int>(mode), function, variant};
}

constexpr Mode Each(hw::ElementwiseMode mode, Function function, Variant variant = Variant::kPlain) {
  return {isa::kOpElementwise, static_cast<int>(mode), function, variant};
}

constexpr Mode kModes[] = {
    {isa::kOpConv, 0, Function::kConvolution},
    {isa::kOpConv, hw::kConvWeightsFromIfm2, Function::kMatMul},
    {isa::kOpDepthwise, 0, Function::kDepthwise},
    Pool(hw::PoolMode::kMax, Function::kMaxPool),
    Pool(hw::PoolMode::kAverage, Function::kAveragePool),
    Pool(hw::PoolMode::kReduceSum, Function::kDepthSum),
    Pool(hw::PoolMode::kSum, Function::kSumPool),
    Pool(hw::PoolMode::kNone, Function::kSumPool, Variant::kNoInput),
    Pool(hw::PoolMode::kMin, Function::kMinPool),
    Pool(hw::PoolMode::kArgMaxX, Function::kArgMaxPool),
    Pool(hw::PoolMode::kArgMaxY, Function::kArgMaxPool, Variant::kAlongY),
    {hw::kOpResize, static_cast<int>(hw::ResizeMode::kBilinear), Function::kResizeBilinear},
    {hw::kOpResize, static_cast<int>(hw::ResizeMode::kReplicate), Function::kResizeNearest, Variant::kReplicate},
    {hw::kOpResize, static_cast<int>(hw::ResizeMode::kNearest), Function::kResizeNearest},
    Each(hw::ElementwiseMode::kMul, Function::kMul),
    Each(hw::ElementwiseMode::kAdd, Function::kAdd),
    Each(hw::ElementwiseMode::kSub, Function::kSub),
    Each(hw::ElementwiseMode::kMin, Function::kMin),
    Each(hw::ElementwiseMode::kMax, Function::kMax),
    Each(hw::ElementwiseMode::kLeakyRelu, Function::kAbs, Variant::kLeakyRelu),
    Each(hw::ElementwiseMode::kAbs, Function::kAbs),
    Each(hw::ElementwiseMode::kClz, Function::kCountLeadingZeros),
    Each(hw::ElementwiseMode::kShr, Function::kShiftRight),
    Each(hw::ElementwiseMode::kShl, Function::kShiftLeft),
    Each(hw::ElementwiseMode::kLsr, Function::kLogicalShiftRight),
    Each(hw::ElementwiseMode::kDiv, Function::kDiv),
    Each(hw::ElementwiseMode::kEqual, Function::kEqual),
    Each(hw::ElementwiseMode::kNotEqual, Function::kNotEqual),
    Each(hw::ElementwiseMode::kGreaterEqual, Function::kGreaterEqual),
    Each(hw::ElementwiseMode::kGreater, Function::kGreater),
    Each(hw::ElementwiseMode::kAnd, Function::kAnd),
    Each(hw::ElementwiseMode::kOr, Function::kOr),
    Each(hw::ElementwiseMode::kXor, Function::kXor),
    Each(hw::ElementwiseMode::kNot, Function::kNot),
    Each(hw::ElementwiseMode::kAndNot, Function::kAndNot),
};

struct TableKind {
  hw::TableType type;
  Lookup lookup;
  DataType index;
  DataType entry;
  int64_t size_bytes;
};

constexpr TableKind kTables[] = {
    {hw::TableType::kU8U8, Lookup::kUint8, DataType::kUint8, DataType::kUint8, 256},
    {hw::TableType::kS8S8, Lookup::kInt8, DataType::kInt8, DataType::kInt8, 256},
    {hw::TableType::kS8S16, Lookup::kInt8ToInt32, DataType::kInt8, DataType::kInt16, 512},
    {hw::TableType::kS8S32, Lookup::kInt8ToInt32, DataType::kInt8, DataType::kInt32, 1024},
    {hw::TableType::kS16S16, Lookup::kInt16, DataType::kInt16, DataType::kInt16, 2048},
    {hw::TableType::kS16S32, Lookup::kInt16ToInt32, DataType::kInt16, DataType::kInt32, 2048},
    {hw::TableType::kTanh, Lookup::kTanh, DataType::kInt16, DataType::kInt16, 2048},
    {hw::TableType::kSigmoid, Lookup::kSigmoid, DataType::kInt16, DataType::kInt16, 2048},
};

Status ReadFunction(const isa::Command& command, Kernel& kernel) {
  for (const Mode& mode : kModes) {
    if (mode.code != command.code || mode.parameter != command.parameter) continue;
    kernel.function = mode.function;
    kernel.variant = mode.variant;
    return OkStatus();
  }
  return InvalidModel("the operation has no mode %d", command.parameter);
}

StatusOr<Scaling> ReadScale(RegisterReader& registers, isa::Code code) {
  const isa::Command& value = registers.Get(code);
  const uint32_t rounding = hw::kScaleRounding.Get(value.parameter);
  const auto hidden_shift = static_cast<int32_t>(hw::kScaleDoubleRound.Get(value.parameter));
  if (rounding > static_cast<int>(RoundMode::kFloor) || hidden_shift > 30) {
    return InvalidModel("a scale has rounding mode %d and dbl_rnd %d; the most are 5 and 30", rounding, hidden_shift);
  }
  return Scaling{value.payload, static_cast<int32_t>(isa::kScaleShift.Get(value.parameter)),
                 static_cast<RoundMode>(rounding), hidden_shift};
}

// A map whose storage is NONE stays absent.
Status ReadMap(RegisterReader& registers, const isa::MapRegisters& names, const Hwc& shape, FeatureMap& map) {
  MARKEB_RETURN_IF_ERROR(registers.ReadFormat(names, map));
  map.shape = shape;
  const auto storage = static_cast<hw::Storage>(hw::kPrecisionStorage.Get(registers.Parameter(names.precision)));
  if (storage == hw::Storage::kNone) return OkStatus();
  map.zero_point = registers.Number(names.zero_point, map.type);
  if (storage != hw::Storage::kChained) {
    if (storage == hw::Storage::kTile3x1) registers.NoteUnknown("three tiles above each other");
    registers.ReadAddressing(names, shape, storage == hw::Storage::kTile3x1, map);
    return OkStatus();
  }
  map.storage = Storage::kChained;
  map.region = static_cast<int>(registers.Parameter(names.region));
  return map.region < hw::kChainBuffers ? OkStatus() : InvalidModel("there is no chaining buffer %d", map.region);
}

Status ReadMemoryInput(RegisterReader& registers, const isa::MapRegisters& names, const Hwc& shape, FeatureMap& map) {
  MARKEB_RETURN_IF_ERROR(ReadMap(registers, names, shape, map));
  return map.in_memory() ? OkStatus() : InvalidModel("only an elementwise operation can have an input outside memory");
}

Status ReadOperand(RegisterReader& registers, const isa::MapRegisters& names, isa::Code broadcast_register,
                   const Hwc& shape, FeatureMap& map) {
  const uint32_t broadcast = registers.Parameter(broadcast_register);
  const bool scalar = hw::kBroadcastScalar.Get(broadcast) != 0;
  MARKEB_RETURN_IF_ERROR(ReadMap(registers, names, scalar ? Hwc{1, 1, 1} : BroadcastShape(shape, broadcast), map));
  if (scalar != (map.storage == Storage::kAbsent)) return InvalidModel("a scalar, and nothing else, has storage NONE");
  if (map.type == DataType::kInt64) return InvalidModel("an elementwise operation has no 64-bit input");
  if (map.storage == Storage::kChained && map.shape != shape) return InvalidModel("a chained input is broadcast");
  if (scalar) {
    map.storage = Storage::kScalar;
    map.zero_point = registers.Number(names.zero_point, map.type);
    map.scalar = static_cast<int32_t>(registers.Get(hw::kOpScalar).payload);
  }
  return OkStatus();
}

Status ReadElementwiseInputs(RegisterReader& registers, Kernel& kernel) {
  MARKEB_RETURN_IF_ERROR(ReadOperand(registers, isa::kIfm, hw::kIfmBroadcast, kernel.shape, kernel.ifm));
  MARKEB_ASSIGN_OR_RETURN(kernel.ifm_scaling, ReadScale(registers, hw::kIfmScale));
  if (IsBinary(kernel.function)) {
    MARKEB_RETURN_IF_ERROR(ReadOperand(registers, isa::kIfm2, isa::kIfm2Broadcast, kernel.shape, kernel.ifm2));
  }
  if (IsBinary(kernel.function) || kernel.variant == Variant::kLeakyRelu) {
    MARKEB_ASSIGN_OR_RETURN(kernel.ifm2_scaling, ReadScale(registers, hw::kIfm2Scale));
  }
  const bool unit = kernel.ifm_scaling.IsUnit() && kernel.ifm2_scaling.IsUnit() && kernel.ofm_scaling.IsUnit();
  if (kernel.function == Function::kDiv && !unit) registers.NoteUnknown("a DIV with a scale other than 1");

  const bool wide = SizeOf(kernel.ifm.type) == 4;
  if (wide || kernel.ifm.type == DataType::kUint16 || kernel.function == Function::kMul) {
    kernel.ifm_scaling = kernel.ifm2_scaling = {};
  }
  if (wide && kernel.function == Function::kMul) kernel.ofm_scaling.multiplier = 1;
  if (kernel.function >= Function::kShiftLeft && kernel.function <= Function::kLogicalShiftRight) {
    kernel.ofm_scaling = {.rounding = kernel.ofm_scaling.rounding};
  }
  return OkStatus();
}

// The hardware steps by the precomputed quotients, so they must be those of one ratio and of the block.
StatusOr<ResizeAxis> ReadResizeAxis(RegisterReader& registers, const hw::ResizeRegisters& names, int64_t block) {
  const int64_t numerator = registers.Count(names.numerator_m1);
  const isa::Command& steps = registers.Get(names.steps);
  const int64_t remainder = hw::kResizeOneRemainder.Get(steps.payload);
  const int64_t denominator = hw::kResizeOneWhole.Get(steps.parameter) * numerator + remainder;
  const int64_t block_step = (block - 1) * denominator;
  if (denominator == 0 || remainder >= numerator ||
      hw::kResizeBlockWhole.Get(steps.parameter) != block_step / numerator ||
      hw::kResizeBlockRemainder.Get(steps.payload) != block_step % numerator) {
    return InvalidModel("a resize's steps are not those of its ratio %d/%d and its block", numerator, denominator);
  }
  const int64_t offset = (int64_t{registers.Parameter(names.offset)} ^ 0x800) - 0x800;
  if (offset < -numerator || offset >= numerator) {
    return InvalidModel("a resize's offset is %d; it must be %d to %d", offset, -numerator, numerator - 1);
  }
  return ResizeAxis{numerator, denominator, offset};
}

Status ReadResizeInput(RegisterReader& registers, Kernel& kernel) {
  MARKEB_ASSIGN_OR_RETURN(kernel.resize_y, ReadResizeAxis(registers, hw::kResizeY, kernel.blocking.block.h));
  MARKEB_ASSIGN_OR_RETURN(kernel.resize_x, ReadResizeAxis(registers, hw::kResizeX, kernel.blocking.block.w));
  const auto last_before = [](const ResizeAxis& axis, int64_t outputs) {
    return FloorDiv((outputs - 1) * axis.denominator + axis.offset, axis.numerator);
  };
  const int64_t last_row = last_before(kernel.resize_y, kernel.shape.h);
  const int64_t last_column = last_before(kernel.resize_x, kernel.shape.w);
  const int64_t rows = registers.Count(isa::kKernelHeightM1);
  const int64_t columns = registers.Count(isa::kKernelWidthM1);
  if (last_row >= rows || last_column >= columns) return InvalidModel("a resize samples beyond its input");
  if (columns > last_column + 2) registers.NoteUnknown("a resize whose width is past the last column that it uses");
  if (registers.Parameter(isa::kIfm2.zero_point) != 0) registers.NoteUnknown("a resize with an IFM2 zero point");
  if (kernel.ofm_scaling.shift < 16) return InvalidModel("a resize's shift must be at least 16");
  // The value is shifted left by 16 before it is rounded.
  kernel.ofm_scaling.multiplier = 1 << 16;
  const Hwc input = {std::min(rows, last_row + 2), std::min(columns, last_column + 2), kernel.shape.c};
  return ReadMemoryInput(registers, isa::kIfm, input, kernel.ifm);
}

Status ReadWindowInputs(RegisterReader& registers, Kernel& kernel) {
  MARKEB_ASSIGN_OR_RETURN(const Hwc input, registers.ReadWindow(kernel));
  if (kernel.variant == Variant::kNoInput) {
    MARKEB_RETURN_IF_ERROR(registers.ReadFormat(isa::kIfm, kernel.ifm));
    kernel.ifm.shape = input;
  } else {
    MARKEB_RETURN_IF_ERROR(ReadMemoryInput(registers, isa::kIfm, input, kernel.ifm));
  }
  if (kernel.function == Function::kMatMul) {
    if (kernel.accumulator_input == AccumulatorInput::kIfm2) return InvalidModel("IFM2 is both weights and sums");
    if (registers.Parameter(hw::kWeightFormat) != 0) registers.NoteUnknown("a weight format for weights from IFM2");
    return ReadMemoryInput(registers, isa::kIfm2, {1, kernel.shape.c, input.c}, kernel.ifm2);
  }
  if (HasWeights(kernel.function)) {
    const uint32_t format = registers.Parameter(hw::kWeightFormat);
    kernel.weight_format = {hw::kWeightFormatFast.Get(format) != 0, hw::kWeightFormatSparse.Get(format) != 0};
    for (int stream = 0; stream < (kernel.weight_format.fast ? 1 : registers.npu().weight_streams); ++stream) {
      kernel.weights[stream] = registers.ReadSpan(isa::kWeightRegion, hw::kWeights[stream]);
    }
  }
  if (kernel.accumulator_input != AccumulatorInput::kIfm2) return OkStatus();
  return ReadMemoryInput(registers, isa::kIfm2, kernel.shape, kernel.ifm2);
}

// Returns whether the output is enabled.
StatusOr<bool> ReadAccumulators(RegisterReader& registers, Kernel& kernel) {
  const uint32_t bits = registers.Parameter(isa::kAccFormat);
  const uint32_t shape = hw::kAccMicroBlock.Get(bits);
  if (hw::kAccWide.Get(bits) > 1 || hw::kAccInput.Get(bits) > 2 || shape >= hw::kMicroBlockShapes.size()) {
    return InvalidModel("ACC_FORMAT 0x%04x has no meaning", bits);
  }
  kernel.wide_accumulator = hw::kAccWide.Get(bits) != 0;
  Hwc& micro = kernel.blocking.micro_block = hw::kMicroBlockShapes[shape];
  micro.c = registers.npu().macs / (8 * micro.h * micro.w);
  if (IsElementwise(kernel.function) || IsResize(kernel.function)) return true;
  kernel.accumulator_input = static_cast<AccumulatorInput>(hw::kAccInput.Get(bits));
  return hw::kAccOutputDisabled.Get(bits) == 0;
}

StatusOr<StoreOrder> ReadStoreOrder(uint32_t precision) {
  using enum StoreOrder;
  constexpr StoreOrder kReversals[] = {kHwc, kReverseH, kReverseW, kReverseC};
  constexpr StoreOrder kTransposes[] = {kHwc, kWhc, kHcw, kWch, kHwc, kHwc, kChw, kCwh};
  const uint32_t reverse = hw::kOfmPrecisionReverse.Get(precision);
  const uint32_t transpose = hw::kOfmPrecisionTranspose.Get(precision);
  if (transpose == 0) return kReversals[reverse];
  if (reverse != 0) return InvalidModel("the output is both transposed and reversed");
  if (kTransposes[transpose] == kHwc) return InvalidModel("there is no transpose %d", transpose);
  return kTransposes[transpose];
}

Status ReadActivation(RegisterReader& registers, Kernel& kernel) {
  Activation& activation = kernel.activation;
  const uint32_t bits = registers.Parameter(isa::kActivation);
  activation.clamps = hw::kActivationClampOff.Get(bits) == 0;
  activation.index_type = kernel.ofm.type;
  const auto type = static_cast<hw::TableType>(hw::kActivationTableType.Get(bits));
  if (type != hw::TableType::kNone) {
    const auto* kind = std::find_if(std::begin(kTables), std::end(kTables), [&](auto& k) { return k.type == type; });
    if (kind == std::end(kTables)) return InvalidModel("ACTIVATION 0x%04x names no table type", bits);
    activation.lookup = kind->lookup;
    activation.index_type = kind->index;
    activation.entry_type = kind->entry;
    activation.table = {kTableRegion, hw::kActivationTableIndex.Get(bits) * kind->size_bytes, kind->size_bytes};
  }
  kernel.ofm.zero_point = registers.Number(isa::kOfm.zero_point, activation.index_type);
  activation.min = registers.Number(isa::kActivationMin, activation.index_type);
  activation.max = registers.Number(isa::kActivationMax, activation.index_type);
  return OkStatus();
}

Status ReadOutput(RegisterReader& registers, bool enabled, Kernel& kernel) {
  const uint32_t precision = registers.Parameter(isa::kOfm.precision);
  MARKEB_ASSIGN_OR_RETURN(kernel.order, ReadStoreOrder(precision));
  MARKEB_RETURN_IF_ERROR(ReadMap(registers, isa::kOfm, StoredShape(kernel.shape, kernel.order), kernel.ofm));
  if (enabled == (kernel.ofm.storage == Storage::kAbsent)) {
    return InvalidModel("a disabled output, and nothing else, has storage NONE");
  }
  if (!enabled) return OkStatus();
  MARKEB_ASSIGN_OR_RETURN(kernel.ofm_scaling, ReadScale(registers, isa::kOfmScale));
  kernel.per_channel = isa::kOfmPrecisionGlobalScale.Get(precision) == 0;
  if (kernel.per_channel) kernel.scales[0] = registers.ReadSpan(isa::kScaleRegion, hw::kScales);
  return ReadActivation(registers, kernel);
}

}  // namespace

Status DecodeKernel(const isa::Command& command, RegisterReader& registers, Kernel& kernel) {
  MARKEB_RETURN_IF_ERROR(ReadFunction(command, kernel));
  registers.ReadShapes(kernel);
  MARKEB_ASSIGN_OR_RETURN(const bool enabled, ReadAccumulators(registers, kernel));
  MARKEB_RETURN_IF_ERROR(ReadOutput(registers, enabled, kernel));
  if (registers.Parameter(isa::kIfmUpscale) != 0) registers.NoteUnknown("IFM_UPSCALE");
  if (IsElementwise(kernel.function)) return ReadElementwiseInputs(registers, kernel);
  return IsResize(kernel.function) ? ReadResizeInput(registers, kernel) : ReadWindowInputs(registers, kernel);
}

StatusOr<Dma> DecodeDma(RegisterReader& registers) {
  Dma dma = registers.ReadPlainDma();
  const uint32_t source = registers.Parameter(isa::kDmaSrcRegion);
  const uint32_t dimensions = isa::kDmaStrideMode.Get(source) + 1;
  dma.source.indexed = hw::kDmaIndexed.Get(source) != 0;
  dma.destination.indexed = hw::kDmaIndexed.Get(registers.Parameter(isa::kDmaDstRegion)) != 0;
  if (dimensions > 3) return InvalidModel("a DMA has at most three dimensions");
  if (dma.source.indexed && dma.destination.indexed) return InvalidModel("both sides of a DMA are indexed");
  if (dimensions >= 2) dma.runs = registers.Parameter(isa::kDmaSize0);

  if (dimensions >= 2 || dma.source.indexed) dma.source.run_stride = registers.Stride(hw::kDmaSrcStride0);
  if (dimensions >= 2 || dma.destination.indexed) dma.destination.run_stride = registers.Stride(hw::kDmaDstStride0);
  if (dimensions == 3) {
    dma.planes = registers.Parameter(isa::kDmaSize1);
    dma.source.plane_stride = registers.Stride(hw::kDmaSrcStride1);
    dma.destination.plane_stride = registers.Stride(hw::kDmaDstStride1);
  }
  if (dma.runs == 0 || dma.planes == 0) return InvalidModel("a DMA has a count of 0");
  if (dma.indexed()) {
    const int64_t skip = dimensions == 3 ? registers.Address(hw::kDmaIdxSkip1) : 0;
    dma.indices = {static_cast<int>(registers.Parameter(hw::kDmaIdxRegion)), registers.Address(hw::kDmaIdx), 4,
                   4 * dma.runs + skip};
    dma.max_index = registers.Get(hw::kDmaIdxMax).payload;
  }
  return dma;
}

void ForgetChainRegisters(RegisterFile& file) {
  for (const isa::MapRegisters& map : {isa::kIfm, isa::kIfm2}) {
    for (isa::Code code :
         {map.region, map.precision, map.zero_point, map.width0_m1, map.height0_m1, map.height1_m1, map.base[0],
          map.base[1], map.base[2], map.base[3], map.stride_x, map.stride_y, map.stride_c}) {
      file.Forget(code);
    }
  }
  file.Forget(isa::kOfm.precision);
}

}  // namespace markeb::sim::u85
