// Where one operation finds its operands.
#include <algorithm>
#include <vector>

#include "patterns.h"
#include "support/math.h"

namespace markeb::census {
namespace {

using sim::FeatureMap;

// One of a map's three axes in memory: the channels of a brick count as part of a column.
struct Axis {
  const char* stride_name;
  int64_t count;
  int64_t stride;
  int64_t packed_stride;  // With no gap after the axes that lie inside it.
};

std::vector<Axis> AxesOf(const FeatureMap& map, int64_t stride_x, int64_t stride_c) {
  const int64_t element = SizeOf(map.type);
  const auto [h, w, c] = map.shape;
  if (map.layout == Layout::kNhwc) {
    const int64_t pixel = c * element;
    return {{"STRIDE_C", 1, stride_c, element},
            {"STRIDE_X", w, stride_x, pixel},
            {"STRIDE_Y", h, map.stride_y, w > 1 ? w * std::abs(stride_x) : pixel}};
  }
  const int64_t bricks = CeilDiv(c, kBrickDepth);
  const int64_t line = w * kBrickDepth * element;
  return {{"STRIDE_X", 1, stride_x, kBrickDepth * element},
          {"STRIDE_C", bricks, stride_c, line},
          {"STRIDE_Y", h, map.stride_y, bricks > 1 ? bricks * std::abs(stride_c) : line}};
}

// Null if the stride is the packed one.
const char* Oddity(const Axis& axis) {
  if (axis.stride <= 0) return axis.stride == 0 ? "is 0" : "is negative";
  if (axis.stride == axis.packed_stride) return nullptr;
  return axis.stride > axis.packed_stride ? "leaves gaps" : "is shorter than what it steps over";
}

void CountStrides(const std::string& subject, const std::string& unit, const FeatureMap& map, int64_t stride_x,
                  int64_t stride_c, Counts& counts) {
  const char* layout = map.layout == Layout::kBricks ? "bricks" : "NHWC";
  for (const Axis& axis : AxesOf(map, stride_x, stride_c)) {
    const char* oddity = Oddity(axis);
    if (oddity == nullptr) continue;
    if (axis.count > 1) {
      ++counts[Join(subject, ": ", axis.stride_name, " of ", layout, " ", oddity)];
    } else {
      ++counts[Join(unit, ": unused ", axis.stride_name, " of ", layout, " ", oddity)];
    }
  }
}

void CountTiles(const std::string& subject, const std::string& unit, const FeatureMap& map,
                const isa::MapRegisters& names, const sim::RegisterFile& registers, Counts& counts) {
  const auto size = [&](isa::Code code) { return int64_t{registers.Value(code).parameter} + 1; };
  const int64_t width = size(names.width0_m1);
  const int64_t left = size(names.height0_m1);
  const int64_t right = size(names.height1_m1);
  const bool beside = width < map.shape.w;
  const bool used[] = {true, beside, left < map.shape.h, beside && right < map.shape.h};
  if (beside) ++counts[subject + ": has tiles side by side"];
  if (used[2] || used[3]) ++counts[subject + ": wraps"];
  if (width > map.shape.w) ++counts[unit + ": the tile is wider than the map"];
  if (left > map.shape.h) ++counts[unit + ": the tile is higher than the map"];
  if (!beside && right != left) ++counts[unit + ": unused HEIGHT1 differs from HEIGHT0"];
  for (int tile = 0; tile < 4; ++tile) {
    if (used[tile] || registers.Value(names.base[tile]).payload == 0) continue;
    ++counts[Join(unit, ": unused BASE", std::to_string(tile), " is not 0")];
  }
}

void CountMap(const target::Npu& npu, const sim::Kernel& kernel, const FeatureMap& map, const isa::MapRegisters& names,
              const sim::RegisterFile& registers, Counts& counts) {
  if (map.storage == sim::Storage::kAbsent) return;
  // What a register holds while nothing reads it does not depend on the kind of operation.
  const std::string unit = NameOf(kernel, map);
  const std::string subject = Join(KindOf(kernel), " ", unit);
  if (!map.in_memory()) {
    ++counts[subject + (map.storage == sim::Storage::kScalar ? ": is a scalar" : ": is chained")];
    return;
  }
  const bool bricks = map.layout == Layout::kBricks;
  ++counts[subject + (bricks ? ": is in bricks" : ": is NHWC")];
  ++counts[Join(unit, ": has ", std::to_string(8 * SizeOf(map.type)), "-bit ", bricks ? "bricks" : "NHWC")];
  if (map.region == target::kConstantRegion) ++counts[unit + ": is among the constants"];
  if (map.tiles[0].base % target::kAlignment != 0) ++counts[subject + ": starts off a multiple of 16"];
  if (IsElementwise(kernel.function) && &map != &kernel.ofm) {
    if (map.shape.h < kernel.shape.h) ++counts[subject + ": is broadcast in height"];
    if (map.shape.w < kernel.shape.w) ++counts[subject + ": is broadcast in width"];
    if (map.shape.c < kernel.shape.c) ++counts[subject + ": is broadcast in depth"];
  }
  const auto stride = [&](isa::Code code) { return isa::StrideOf(registers.Value(code), npu.address_bits); };
  CountStrides(subject, unit, map, stride(names.stride_x), stride(names.stride_c), counts);
  CountTiles(subject, unit, map, names, registers, counts);
}

const char* PlaceOf(int region) {
  if (region == sim::kTableRegion) return "the table memory";
  return region == target::kConstantRegion ? "the constants" : "writable memory";
}

}  // namespace

const char* KindOf(const sim::Kernel& kernel) {
  if (IsElementwise(kernel.function)) return "elementwise";
  if (IsResize(kernel.function)) return "resize";
  // In the order of Function. A minimum and an argmax fetch as a maximum does; a sum is an unpadded average.
  constexpr const char* kKinds[] = {"convolution", "depthwise", "matrix product", "max pool", "max pool",
                                    "sum pool",    "sum pool",  "max pool",       "depth sum"};
  return kKinds[static_cast<int>(kernel.function)];
}

const char* NameOf(const sim::Kernel& kernel, const FeatureMap& operand) {
  if (&operand == &kernel.ofm) return "OFM";
  return &operand == &kernel.ifm ? "IFM" : "IFM2";
}

void CountAddressing(const target::Npu& npu, const sim::Kernel& kernel, const sim::RegisterFile& registers,
                     Counts& counts) {
  CountMap(npu, kernel, kernel.ifm, isa::kIfm, registers, counts);
  CountMap(npu, kernel, kernel.ifm2, isa::kIfm2, registers, counts);
  CountMap(npu, kernel, kernel.ofm, isa::kOfm, registers, counts);
  const std::string kind = KindOf(kernel);
  if (kernel.order != StoreOrder::kHwc) {
    ++counts[kind + (kernel.order >= StoreOrder::kReverseH ? " OFM: is reversed" : " OFM: is transposed")];
  }
  if (kernel.window.upscale != Upscale::kNone) {
    ++counts[Join(kind, " IFM: is upscaled by ", kernel.window.upscale == Upscale::kZeros ? "zeros" : "copies")];
    if (kernel.ifm.tile_count > 1) ++counts["IFM: is upscaled, in several tiles"];
  }
  if (kernel.ofm.tile_count > 1 && kernel.order != StoreOrder::kHwc) ++counts["OFM: is permuted, in several tiles"];
  const sim::Span& weights = kernel.weights[0];
  const sim::Span& scales = kernel.scales[0];
  if (weights.size_bytes > 0) ++counts[Join(kind, " weights: are in ", PlaceOf(weights.region))];
  if (scales.size_bytes > 0) ++counts[Join(kind, " scales: are in ", PlaceOf(scales.region))];
  if (weights.size_bytes > 0 && scales.size_bytes > 0 && weights.region != scales.region) {
    ++counts[Join("weights: are in ", PlaceOf(weights.region), ", with scales in ", PlaceOf(scales.region))];
  }
}

void CountAddressing(const sim::Dma& dma, Counts& counts) {
  ++counts[Join("DMA: goes from ", PlaceOf(dma.source.region), " to ", PlaceOf(dma.destination.region))];
  if (dma.runs > 1) ++counts["DMA: has several runs"];
  if (dma.planes > 1) ++counts["DMA: has several planes"];
  if (dma.indexed()) ++counts[dma.source.indexed ? "DMA: gathers" : "DMA: scatters"];
  if ((dma.source.offset | dma.destination.offset | dma.run_bytes) % target::kAlignment != 0) {
    ++counts["DMA: is off a multiple of 16"];
  }
}

}  // namespace markeb::census
