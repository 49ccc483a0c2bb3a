// The plans of a whole model: one from each subgraph's ladder, with all that firmware must provide for them.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "front/ladder.h"
#include "model/program.h"

namespace markeb::front {

// What a format's run-time makes of a compilation, whose commands and constants are stand-ins.
using Measurer = std::function<StatusOr<model::Program>(const model::Compilation&)>;

struct Offer {
  struct Part {
    size_t subgraph = 0;
    Rung* rung = nullptr;
    int64_t arena_base = 0;
  };

  std::vector<Part> parts;
  Cost cost;
  int64_t beside_bytes = 0;   // Of SRAM, that the run-time adds to the plans' tensors.
  int64_t runtime_bytes = 0;  // Of those, the CPU operators' tensors.
  int64_t arena_region_bytes = 0;
  model::BoardUse use;

  // What arena-cache-size binds.
  int64_t RegionBytes() const { return cost.sram_bytes + beside_bytes; }
};

// Each vector has an entry for each subgraph, which is empty if nothing of that runs on the NPU.
struct Choice {
  std::vector<std::unique_ptr<Ladder>> ladders;  // They own the graphs that the rest points into.
  std::vector<std::optional<schedule::Plan>> plans;
  model::Compilation compilation;  // Laid out, but without commands and constants.
  std::vector<schedule::FrontPoint> front;
  std::optional<schedule::FrontPoint> worthwhile_budget;  // Only for Performance without a limit.
};

class Offers {
 public:
  // Without `measure`, the run-time adds nothing. The plans leave the arena's first `lasting_bytes` alone.
  Offers(const target::Target& target, Measurer measure, int64_t lasting_bytes = 0)
      : target_(target), measure_(std::move(measure)), lasting_bytes_(lasting_bytes) {}

  Status Build(std::vector<std::optional<Subject>> subjects, const Context& context);

  const target::Target& target() const { return target_; }
  const std::vector<Offer>& all() const { return offers_; }
  int64_t plain_bytes() const { return plain_bytes_; }
  std::vector<schedule::FrontPoint> Front() const;

  // For an offer of one subgraph: its ladder, and the offer with another plan.
  Ladder& LadderOf(const Offer& offer) { return *ladders_[offer.parts.front().subgraph]; }
  StatusOr<Offer> WithRung(const Offer& offer, Rung rung);

  // Checks the plans. No offer is of use afterwards.
  StatusOr<Choice> Take(const Offer& offer, const Context& context);

 private:
  Offer WithNoPart() const;
  Status AddRuntime(Offer& offer) const;

  const target::Target& target_;
  const Measurer measure_;
  const int64_t lasting_bytes_;
  std::vector<std::unique_ptr<Ladder>> ladders_;
  std::deque<Rung> other_rungs_;
  std::vector<Offer> offers_;
  int64_t plain_bytes_ = 0;
};

}  // namespace markeb::front
