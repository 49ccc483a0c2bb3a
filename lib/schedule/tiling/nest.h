// How a stretch of kernels is cut into tiles. A slide keeps what its next tiles need again.
//
//   Nest{{3, 4}}                                   kernel 3 in one piece
//   Nest{{3, 6}, Slide{Axis::kRows, Pace{2, 1}}}   kernels 3 to 5 in turn, while kernel 5 gains two rows a round
#pragma once

#include <optional>
#include <vector>

#include "support/geometry.h"
#include "support/id.h"

namespace markeb::schedule {

using KernelId = Id<struct KernelTag>;

// A position in the order of the kernels.
using Time = int64_t;
constexpr KernelId KernelAt(Time time) { return {static_cast<int32_t>(time)}; }

// A line is one row, column or channel.
enum class Axis : uint8_t { kRows, kColumns, kChannels };
inline constexpr Axis kAxes[] = {Axis::kRows, Axis::kColumns, Axis::kChannels};

constexpr auto& Along(auto& hwc, Axis axis) {
  return axis == Axis::kRows ? hwc.h : axis == Axis::kColumns ? hwc.w : hwc.c;
}

constexpr Box Narrowed(Box box, Axis axis, Range lines) {
  Along(box.begin, axis) = lines.begin;
  Along(box.size, axis) = lines.size();
  return box;
}

// The last kernel does `bands` bands (tiling/sweep.h) in every `rounds` rounds.
struct Pace {
  int32_t bands = 1;
  int32_t rounds = 1;
};

enum class Direction : uint8_t { kForward, kBackward };

struct Slide {
  Axis axis = Axis::kRows;
  Pace pace;
  Direction direction = Direction::kForward;
  // Bundles (tiling/bundle.h) whose windows cover more than this take their channels in groups.
  std::optional<int64_t> split_above_bytes;
  std::optional<Time> start;  // If it is known. A bundle that starts there has its input whole.
};

// The search offers slides along rows, which cut channels only in their bundles.
struct Nest {
  Range kernels;
  std::optional<Slide> slide;
};

// All the tiles of one kernel, which is enough to price them.
struct Tiles {
  int64_t count = 1;
  Hwc largest;
  int64_t elements = 0;  // Of them all, in a slide. What is computed again counts again.
};

}  // namespace markeb::schedule
