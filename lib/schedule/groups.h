// What the search hands to placement: every kernel in exactly one group, with no addresses yet.
//
//   kernels 0-2   slide, 16 stripes each   weights of kernel 1 buffered   1 buffer of 1,200 bytes
//   kernel 3      4 slices of channels     buffered                       2 buffers of 4,800 bytes, filled in turn
#pragma once

#include <optional>
#include <vector>

#include "schedule/kernel_cost.h"
#include "schedule/tiling/nest.h"

namespace markeb::schedule {

// One kernel of a group.
struct Member {
  Tiles tiles;
  const TileCost* cost = nullptr;  // Of its largest tile. Null if it gives the NPU no work.
  bool buffered = false;           // The route counts on its weights being in SRAM.
};

struct WeightBuffers {
  int count = 0;
  int64_t each_bytes = 0;

  int64_t bytes() const { return count * each_bytes; }
};

struct GroupCost {
  int64_t busy_cycles = 0;      // Of the kernels, if loads took no time.
  int64_t flash_cycles = 0;     // Of the constants' memory: loads, direct reads and commands.
  int64_t loadable_cycles = 0;  // The part of that which could be done beforehand.
  int64_t exposed_cycles = 0;   // The part which the kernels wait for unless it is.
  int64_t command_bytes = 0;
  WeightBuffers buffers;

  // If `early_cycles` of its loads were done beforehand.
  int64_t Cycles(int64_t early_cycles) const {
    return std::max(busy_cycles + std::max<int64_t>(0, exposed_cycles - early_cycles), flash_cycles - early_cycles);
  }
};

struct Group {
  Nest nest;
  std::vector<Member> members;
  int64_t sram_bytes = 0;  // Every map that is alive.
  GroupCost cost;
};

// How a route is sought and its loads are placed. Estimates cannot tell which of these will turn out best.
struct Tactic {
  bool cascades = true;        // Otherwise their time counts double.
  bool deep_prefetch = true;   // If the options allow it.
  bool large_buffers = false;  // The route reserves them for weights, though they crowd the SRAM.
  bool thick_slices = false;   // At least twice the least number of channels.
  bool plain_weights = false;  // None of the U85's other formats, outside cascades.
  int64_t direct_percent = 0;  // Added to the time of a kernel that reads its weights where they lie.
  int64_t maps_percent = 100;  // Of the size, that the route may count on. Loads have all of it.
  int64_t command_price = 0;   // In cycles for each byte, to save flash.
};

struct Route {
  Tactic tactic;
  std::vector<Group> groups;
  int64_t cycles = 0;  // By the search's estimate.
  int64_t command_bytes = 0;
};

}  // namespace markeb::schedule
