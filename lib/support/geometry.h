// Shapes, boxes and windows of the height x width x depth maps that the hardware works on.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

namespace markeb {

struct Hwc {
  int64_t h = 0;
  int64_t w = 0;
  int64_t c = 0;

  constexpr int64_t Elements() const { return h * w * c; }
  auto operator<=>(const Hwc&) const = default;
};

struct Box {
  Hwc begin;
  Hwc size;

  auto operator<=>(const Box&) const = default;
};

// [begin, end), as is every range in markeb.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool Meets(const Range& other) const { return begin < other.end && other.begin < end; }
  constexpr Range Joined(const Range& other) const { return {std::min(begin, other.begin), std::max(end, other.end)}; }
  auto operator<=>(const Range&) const = default;
};

// How a window slides along one axis. Padding counts positions after upscaling.
struct WindowAxis {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  constexpr int64_t Extent() const { return (taps - 1) * dilation + 1; }
  auto operator<=>(const WindowAxis&) const = default;
};

// Doubles the input in both axes before the window: by copies, or by real zeros at the odd positions.
enum class Upscale : uint8_t { kNone, kNearest, kZeros };

struct Window {
  WindowAxis y;
  WindowAxis x;
  Upscale upscale = Upscale::kNone;

  auto operator<=>(const Window&) const = default;
};

// One axis of a resize, as in TOSA: output o samples the input at (o * denominator + offset) / numerator.
struct ResizeAxis {
  int64_t numerator = 1;
  int64_t denominator = 1;
  int64_t offset = 0;

  auto operator<=>(const ResizeAxis&) const = default;
};

enum class Layout : uint8_t {
  kNhwc,
  kBricks,  // NHCWB16: each row is a run of 16-channel bricks.
};

inline constexpr int64_t kBrickDepth = 16;

// Where a result (h, w, c) is stored. The transposes name the result's axes in stored order.
enum class StoreOrder : uint8_t { kHwc, kWhc, kHcw, kWch, kChw, kCwh, kReverseH, kReverseW, kReverseC };

// A shape or a position, with its axes in the order in which they are stored.
constexpr Hwc Stored(const Hwc& s, StoreOrder order) {
  switch (order) {
    case StoreOrder::kWhc:
      return {s.w, s.h, s.c};
    case StoreOrder::kHcw:
      return {s.h, s.c, s.w};
    case StoreOrder::kWch:
      return {s.w, s.c, s.h};
    case StoreOrder::kChw:
      return {s.c, s.h, s.w};
    case StoreOrder::kCwh:
      return {s.c, s.w, s.h};
    default:
      return s;
  }
}

}  // namespace markeb
