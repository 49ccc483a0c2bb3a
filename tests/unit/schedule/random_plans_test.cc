// Random graphs under random options.
#include <algorithm>
#include <cstdlib>
#include <map>

#include "catch.h"
#include "schedule/graph_text.h"
#include "schedule/searched.h"
#include "sim/estimator.h"

namespace markeb::schedule {
namespace {

void CountKinds(const Plan& plan, std::map<std::string, int>& counts) {
  for (size_t index = 0; index < plan.buffers.size(); ++index) {
    const Buffer& buffer = plan.buffers[index];
    counts["grows or shrinks"] += !buffer.pieces.empty();
    if (!buffer.ring) continue;
    counts["a group of channels"] += buffer.ring->shape.c < plan.graph->storages[index].shape.c;
    counts["wraps without bricks"] += buffer.ring->wraps && buffer.ring->shape.h > 1 && buffer.layout == Layout::kNhwc;
    counts["a ring in place"] += std::ranges::any_of(plan.buffers, [&](const Buffer& other) {
      return &other != &buffer && other.ring && other.bytes() == buffer.bytes() && other.live.Meets(buffer.live);
    });
  }
  for (const CascadeSummary& cascade : plan.summary.cascades) counts["runs backward"] += cascade.bottom_up;
}

TEST_CASE("random graphs are exact under random plans, which have every kind of buffer") {
  const char* asked = std::getenv("MARKEB_RANDOM_PLANS");
  std::map<std::string, int> counts;
  const int count = asked != nullptr ? std::atoi(asked) : 300;
  for (int seed = 0; seed < count; ++seed) {
    const target::Npu& npu = target::AllNpus()[seed % target::AllNpus().size()];
    GraphText graph(seed, npu.isa == target::Isa::kU55);
    const char* modes[] = {"Shared_Sram", "Sram_Only", "Shared_Sram", "Dedicated_Sram"};
    const System system{npu.name, modes[graph.Between(0, npu.port_bytes == 8 ? 2 : 3)]};
    front::Request request{graph.Between(0, 1) == 0 ? front::Goal::kSize : front::Goal::kPerformance, {}, true};
    if (graph.Between(0, 2) == 0) request.budget_bytes = graph.Between(0, 20000);
    Options options;
    if (graph.Between(0, 2) == 0) options.force_stripe_rows = graph.Between(1, 5);
    if (graph.Between(0, 1) == 0) options.force_split_above_bytes = graph.Between(1, 1000);
    CAPTURE(seed, graph.text(), system.npu, system.memory_mode, request.goal == front::Goal::kSize);
    CAPTURE(request.budget_bytes.value_or(-1), options.force_stripe_rows.value_or(0),
            options.force_split_above_bytes.value_or(0));
    const Built built = BuildFor(request, graph.text(), options, system);
    CheckExact(built);
    CountKinds(built.plan, counts);
  }
  REQUIRE(counts.size() == 5);
  for (const auto& entry : counts) {
    CAPTURE(entry.first);
    CHECK(entry.second >= count / 60);
  }
}

TEST_CASE("on random plans the search's estimate is near the timeline of the commands") {
  std::vector<double> factors;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    const target::Npu& npu = target::AllNpus()[seed % target::AllNpus().size()];
    GraphText graph(seed, /*upscaling=*/false);
    Searched searched(graph.text(), {},
                      {npu.name, seed % 3 == 0 && npu.port_bytes > 8 ? "Dedicated_Sram" : "Shared_Sram"});
    const int64_t sram_bytes = graph.Between(searched.marks().smallest_bytes, searched.marks().roomy_bytes);
    const Arrangement placed = searched.PlaceWithin(RoundUp(sram_bytes, target::kAlignment));
    const Prefetched prefetched = Prefetch(placed, {}).value();
    const Plan plan{searched.analysis.graph, placed.buffers, prefetched.blobs, prefetched.steps};

    lowering::ConstantPool constants;
    model::Executable executable = lowering::LayOut(plan);
    REQUIRE(lowering::Lower(plan, npu, {}, {}, executable, constants).ok());
    int64_t reported = 0;
    for (const model::Stage& stage : executable.stages) {
      if (stage.cpu_node.valid()) continue;
      // The search leaves out the wait for a stream's first commands, which every route has.
      const sim::StreamEstimate estimate = sim::EstimateStream(searched.target, stage.commands).value().calibrated;
      if (!estimate.operations.empty()) reported += estimate.cycles - estimate.operations.front().start;
    }
    // A plan of one or two tiny operations is all latency.
    if (reported < 3000) continue;
    const double ratio = static_cast<double>(placed.route.cycles) / static_cast<double>(reported);
    factors.push_back(std::max(ratio, 1 / ratio));
  }
  REQUIRE(factors.size() >= 150);
  std::ranges::sort(factors);
  const auto percentile = [&](size_t percent) { return factors[(factors.size() - 1) * percent / 100]; };
  CHECK(percentile(50) < 1.15);
  CHECK(percentile(90) < 1.45);
  CHECK(percentile(100) < 3.0);
}

}  // namespace
}  // namespace markeb::schedule
