// The commands and fields that mean the same on every NPU. u55/ and u85/ have the rest.
#pragma once

#include <array>

#include "isa/command.h"

namespace markeb::isa {

inline constexpr Code kOpStop = 0x000;
inline constexpr Code kOpIrq = 0x001;
inline constexpr Code kOpConv = 0x002;
inline constexpr Code kOpDepthwise = 0x003;
inline constexpr Code kOpPool = 0x005;
inline constexpr Code kOpElementwise = 0x006;
inline constexpr Code kOpDmaStart = 0x010;
inline constexpr Code kOpDmaWait = 0x011;
inline constexpr Code kOpKernelWait = 0x012;
inline constexpr Code kOpPmuMask = 0x013;

inline constexpr uint16_t kStopMask = 0xFFFF;

// Names that end in M1 hold their value minus one.
struct MapRegisters {
  Code region;
  Code precision;
  Code zero_point;
  Code width0_m1;
  Code height0_m1;
  Code height1_m1;
  std::array<Code, 4> base;
  Code stride_x;
  Code stride_y;
  Code stride_c;
};

inline constexpr MapRegisters kIfm = {0x10F,  0x105,  0x109, 0x10A, 0x10B, 0x10C, {0x4000, 0x4001, 0x4002, 0x4003},
                                      0x4004, 0x4005, 0x4006};
inline constexpr MapRegisters kIfm2 = {0x18F,  0x185,  0x189, 0x18A, 0x18B, 0x18C, {0x4080, 0x4081, 0x4082, 0x4083},
                                       0x4084, 0x4085, 0x4086};
inline constexpr MapRegisters kOfm = {0x11F,  0x114,  0x118, 0x11A, 0x11B, 0x11C, {0x4010, 0x4011, 0x4012, 0x4013},
                                      0x4014, 0x4015, 0x4016};

inline constexpr Code kIfmPadTop = 0x100;
inline constexpr Code kIfmPadLeft = 0x101;
inline constexpr Code kIfmPadRight = 0x102;
inline constexpr Code kIfmPadBottom = 0x103;
inline constexpr Code kIfmDepthM1 = 0x104;
inline constexpr Code kIfmUpscale = 0x107;  // 0 none, 1 copies, 2 zeros: the order of markeb::Upscale.
inline constexpr Code kOfmWidthM1 = 0x111;
inline constexpr Code kOfmHeightM1 = 0x112;
inline constexpr Code kOfmDepthM1 = 0x113;
inline constexpr Code kOfmBlockWidthM1 = 0x115;
inline constexpr Code kOfmBlockHeightM1 = 0x116;
inline constexpr Code kOfmBlockDepthM1 = 0x117;
inline constexpr Code kKernelWidthM1 = 0x120;  // Of the dilated kernel.
inline constexpr Code kKernelHeightM1 = 0x121;
inline constexpr Code kKernelStride = 0x122;
inline constexpr Code kAccFormat = 0x124;
inline constexpr Code kActivation = 0x125;
inline constexpr Code kActivationMin = 0x126;
inline constexpr Code kActivationMax = 0x127;
inline constexpr Code kWeightRegion = 0x128;
inline constexpr Code kScaleRegion = 0x129;
inline constexpr Code kBlockDep = 0x12F;
inline constexpr Code kDmaSrcRegion = 0x130;
inline constexpr Code kDmaDstRegion = 0x131;
inline constexpr Code kDmaSize0 = 0x132;
inline constexpr Code kDmaSize1 = 0x133;
inline constexpr Code kIfm2Broadcast = 0x180;
inline constexpr Code kOfmScale = 0x4024;
inline constexpr Code kDmaSrc = 0x4030;
inline constexpr Code kDmaDst = 0x4031;
inline constexpr Code kDmaLen = 0x4032;

struct SpanRegisters {
  Code base;
  Code length;
};

// The PRECISION registers. The size is log2 of the bytes, and sits one bit lower for the OFM.
inline constexpr Field kPrecisionSigned = {0, 1};
inline constexpr Field kIfmPrecisionSize = {2, 2};
inline constexpr Field kOfmPrecisionSize = {1, 2};
inline constexpr Field kPrecisionBricks = {6, 2};
inline constexpr Field kOfmPrecisionGlobalScale = {8, 1};

// KERNEL_STRIDE. Each stride, minus one, is split over two bits.
inline constexpr Field kStrideXLow = {0, 1};
inline constexpr Field kStrideYLow = {1, 1};
inline constexpr Field kPartKernelFirst = {2, 1};
inline constexpr Field kDilationX = {3, 1};
inline constexpr Field kDilationY = {4, 1};
inline constexpr Field kSmallSubKernels = {5, 1};
inline constexpr Field kStrideXHigh = {6, 1};
inline constexpr Field kStrideYHigh = {9, 1};

constexpr uint32_t StrideBits(int64_t stride_y, int64_t stride_x) {
  return kStrideXLow(stride_x - 1) | kStrideXHigh((stride_x - 1) >> 1) | kStrideYLow(stride_y - 1) |
         kStrideYHigh((stride_y - 1) >> 1);
}

// The BROADCAST registers.
inline constexpr Field kBroadcastH = {0, 1};
inline constexpr Field kBroadcastW = {1, 1};
inline constexpr Field kBroadcastC = {2, 1};

// The parameter of a SCALE register; the payload is the multiplier.
inline constexpr Field kScaleShift = {0, 6};

// The DMA's REGION registers.
inline constexpr Field kDmaRegion = {0, 3};
inline constexpr Field kDmaInternal = {8, 1};
inline constexpr Field kDmaStrideMode = {9, 2};  // Dimensions minus one.
// The destination that means the table memory of every core.
inline constexpr uint16_t kDmaTableRegion = 0x103;

}  // namespace markeb::isa
