#include "test_stream.h"

#include <algorithm>
#include <bit>

#include "support/math.h"

namespace markeb::sim {

TestStream::TestStream(const char* npu) : npu_(*target::FindNpu(npu)) {
  if (npu_.family == target::Family::kU65) Set(isa::u55::kParallelMode, npu_.cores - 1);
}

TestStream& TestStream::Set(isa::Code code, int64_t value) {
  if (std::count(omitted_.begin(), omitted_.end(), code) > 0) return *this;
  isa::AppendCommand(bytes_, isa::HasPayload(code) ? isa::AddressCommand(code, value, npu_.address_bits)
                                                   : isa::ShortCommand(code, value));
  return *this;
}

TestStream& TestStream::SetScale(isa::Code code, uint32_t multiplier, uint32_t parameter) {
  isa::AppendCommand(bytes_, {code, static_cast<uint16_t>(parameter), multiplier});
  return *this;
}

TestStream& TestStream::Omit(isa::Code code) {
  omitted_.push_back(code);
  return *this;
}

TestStream& TestStream::Map(const isa::MapRegisters& map, int64_t base, Hwc shape, DataType type, Layout layout) {
  const int64_t size = SizeOf(type);
  const int log_size = std::countr_zero(static_cast<uint32_t>(size));
  const bool bricks = layout == Layout::kBricks;
  const uint32_t size_bits = map.region == isa::kOfm.region
                                 ? isa::kOfmPrecisionSize(log_size) | isa::kOfmPrecisionGlobalScale(1)
                                 : isa::kIfmPrecisionSize(log_size);
  Set(map.precision, isa::kPrecisionSigned(IsSigned(type)) | size_bits | isa::kPrecisionBricks(bricks));
  Set(map.region, target::kArenaRegion).Set(map.zero_point, 0);
  Set(map.width0_m1, shape.w - 1).Set(map.height0_m1, shape.h - 1).Set(map.height1_m1, shape.h - 1);
  for (int tile = 0; tile < 4; ++tile) Set(map.base[tile], tile == 0 ? base : 0);
  const int64_t depth = bricks ? RoundUp(shape.c, 16) : shape.c;
  return Set(map.stride_y, shape.w * depth * size)
      .Set(map.stride_x, depth * size)
      .Set(map.stride_c, shape.w * 16 * size);
}

TestStream& TestStream::Block(Hwc block) {
  return Set(isa::kOfmBlockHeightM1, block.h - 1)
      .Set(isa::kOfmBlockWidthM1, block.w - 1)
      .Set(isa::kOfmBlockDepthM1, block.c - 1);
}

void TestStream::Output(int64_t to, Hwc shape, DataType type) {
  Map(isa::kOfm, to, shape, type).Block({4, 4, 16}).SetScale(isa::kOfmScale, 1, 0);
  Set(isa::kOfmHeightM1, shape.h - 1).Set(isa::kOfmWidthM1, shape.w - 1).Set(isa::kOfmDepthM1, shape.c - 1);
  Set(isa::kIfmDepthM1, shape.c - 1).Set(isa::kIfmUpscale, 0).Set(isa::kBlockDep, 0);
  Set(isa::kActivation, is_u85() ? isa::u85::kActivationClampOff(SizeOf(type) == 4) : 0);
  Set(isa::kActivationMin, std::max<int64_t>(MinOf(type), -32768));
  Set(isa::kActivationMax, std::min<int64_t>(MaxOf(type), 32767));
  // The micro-block 1x2x16 of a U85-256.
  Set(isa::kAccFormat, is_u85() ? isa::u85::kAccMicroBlock(1) : 0);
}

void TestStream::Shram(int input_end, int accumulator_start) {
  if (!is_u85()) Set(isa::u55::kIfmIbEnd, input_end).Set(isa::u55::kAbStart, accumulator_start);
}

// A block of 4x4x16 takes one granule of each buffer, and there are six granules of input in the usual top bank.
TestStream& TestStream::Copy(int64_t from, int64_t to, Hwc shape) {
  Map(isa::kIfm, from, shape).Output(to, shape, DataType::kInt8);
  for (isa::Code code : {isa::kIfmPadTop, isa::kIfmPadLeft, isa::kIfmPadRight, isa::kIfmPadBottom, isa::kKernelWidthM1,
                         isa::kKernelHeightM1, isa::kKernelStride}) {
    Set(code, 0);
  }
  const int granule = npu_.shram_banks / 6;
  Shram(2 + granule, npu_.shram_banks - (npu_.TablesShareShram() ? 0 : 2) - 2 * granule);
  next_ = isa::ShortCommand(isa::kOpPool, is_u85() ? static_cast<int>(isa::u85::PoolMode::kSum)
                                                   : static_cast<int>(isa::u55::PoolMode::kAverage));
  return *this;
}

TestStream& TestStream::Binary(int mode, int64_t first, int64_t second, int64_t to, Hwc shape, DataType type) {
  Map(isa::kIfm, first, shape, type).Map(isa::kIfm2, second, shape, type).Output(to, shape, type);
  Set(isa::kIfm2Broadcast, 0).SetScale(isa::u85::kIfmScale, 1, 0).SetScale(isa::u85::kIfm2Scale, 1, 0);
  const int top = npu_.shram_banks - (npu_.TablesShareShram() ? 0 : 2);
  Shram(top, top);
  if (is_u85()) {
    Set(isa::u85::kIfmBroadcast, 0);
  } else {
    Set(isa::u55::kIfm2IbStart, 2 + npu_.shram_banks / 6 * (SizeOf(type) == 4 ? 2 : 1));
  }
  next_ = isa::ShortCommand(isa::kOpElementwise, mode);
  return *this;
}

TestStream& TestStream::UseTable() {
  if (npu_.TablesShareShram()) Set(isa::u55::kAbStart, 10);
  return Set(isa::kActivation, is_u85() ? static_cast<int>(isa::u85::TableType::kS8S8)
                                        : static_cast<int>(isa::u55::ActivationFunction::kFirstTable));
}

TestStream& TestStream::Dma(int from_region, int64_t from, int to_region, int64_t to, int64_t size_bytes) {
  next_ = isa::ShortCommand(isa::kOpDmaStart);
  Set(isa::kDmaSrcRegion, from_region).Set(isa::kDmaSrc, from);
  return Set(isa::kDmaDstRegion, to_region).Set(isa::kDmaDst, to).Set(isa::kDmaLen, size_bytes);
}

TestStream& TestStream::LoadTable() {
  return Dma(0, 0, isa::kDmaTableRegion, is_u85() ? 0 : isa::u55::TableAddress(npu_.shram_banks), 256);
}

Bytes TestStream::Finish() const {
  Bytes stream = bytes_;
  isa::AppendCommand(stream, isa::ShortCommand(isa::kOpStop, isa::kStopMask));
  return stream;
}

std::string TestStream::Hazards(const std::vector<Span>& outputs, const std::vector<Span>& preserved) const {
  const Environment environment = {{4096, kTestArenaBytes}, {{1, 0, kTestInputBytes}}, outputs, preserved};
  const StatusOr<Findings> findings = CheckHazards(npu_, Finish(), environment);
  if (!findings.ok()) return MessageOf(findings.status());
  std::string names;
  for (const Finding& finding : findings->hazards) {
    const std::string name = NameOf(finding.fault);
    if (names.find(name) == std::string::npos) names += (names.empty() ? "" : ", ") + name;
  }
  return names.empty() && !findings->cautions.empty() ? "caution" : names;
}

StatusOr<Findings> TestStream::Run(Bytes& arena, ByteSpan constants, const RunOptions& options) const {
  return Simulator().Run(npu_, Finish(), {constants, {{{}, arena}}}, options);
}

}  // namespace markeb::sim
