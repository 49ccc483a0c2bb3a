// Finds each source layer's results among the values that the compiled model wrote, by their histories alone.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "model/layer.h"
#include "run/verify/history.h"
#include "support/context.h"

namespace markeb::run {

// What one command of a stream computes, which may be a stripe of a layer; or one result of a CPU operator.
struct Written {
  Histories histories;
  // What a command looks up in its table. That may lack a clamp which the table applies, so it is no evidence of a
  // fault.
  bool is_before_table = false;
  int element_bytes = 0;  // Of a command. Values wider than a layer's may yet wrap to the right ones.
  // Of a convolution with an 8-bit or 16-bit result and no table. Otherwise 0.
  int64_t taps = 0;
  int64_t depth = 0;
};

enum class Presence : uint8_t {
  kAbsent,     // Few of its values were written, or none.
  kFound,      // Its values were written, but for those that a compiler may leave out because nothing reads them.
  kCorrupted,  // Most were, and other values in place of the rest.
};

// Commands that have an absent layer's filter and shape, and write values that no layer has.
enum class Impostor : uint8_t { kNone, kConstant, kVaried };

struct LayerMatch {
  Presence presence = Presence::kAbsent;
  int64_t missing_elements = 0;
  // In place of the missing ones. Fusing may explain them, as when a table applies the layer's clamp.
  bool has_other_values = false;
  Impostor impostor = Impostor::kNone;
};

inline bool IsWhollyDead(const std::vector<bool>& dead_channels) {
  return !dead_channels.empty() && std::ranges::count(dead_channels, false) == 0;
}

// `results` and `dead_channels` have an entry for each layer, which may be empty. A dead channel may be missing.
StatusOr<std::vector<LayerMatch>> MatchLayers(std::span<const model::Layer> layers, std::span<const Histories> results,
                                              std::span<const std::vector<bool>> dead_channels,
                                              std::span<const Written> written, const Context& context);

}  // namespace markeb::run
