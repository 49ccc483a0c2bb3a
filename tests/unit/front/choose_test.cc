#include "catch.h"
#include "schedule/built.h"
#include "schedule/graph_text.h"

namespace markeb::front {
namespace {

using schedule::GraphText;

StatusOr<Choice> Choose(std::vector<std::optional<Subject>> subjects, const target::Target& target,
                        const Request& request, const Measurer& measure) {
  Offers offers(target, measure);
  MARKEB_RETURN_IF_ERROR(offers.Build(std::move(subjects), {}));
  return Choose(offers, request, {});
}

int64_t ArenaOf(const Choice& choice) { return choice.compilation.subgraphs[0].value().arena_bytes; }

TEST_CASE("subgraphs share a budget, each in its own part of the arena") {
  const target::Target target = schedule::TargetOf({});
  const uint32_t seed = GENERATE(3, 14, 15);
  const auto choose = [&](const Request& request) {
    std::vector<std::optional<Subject>> subjects(3);
    subjects[0] = {schedule::Parsed(GraphText(seed, false).text())};
    subjects[2] = {schedule::Parsed(GraphText(seed + 100, false).text())};
    return Choose(std::move(subjects), target, request, nullptr);
  };
  const Choice roomy = choose({}).value();
  CHECK(roomy.compilation.subgraphs[0].value().arena_base >= roomy.compilation.subgraphs[2].value().arena_bytes);
  CHECK_FALSE(roomy.plans[1]);
  for (const schedule::FrontPoint& point : {roomy.front.front(), roomy.front.back()})
    CHECK(ArenaOf(choose({.budget_bytes = point.sram_bytes}).value()) == point.sram_bytes);
  CHECK(choose({.budget_bytes = roomy.front[0].sram_bytes - 1}).status().code() == error::kOverBudget);
}

TEST_CASE("Performance takes the memory mode's size as a budget, and Size only as a limit") {
  target::Target target = schedule::TargetOf({});
  const auto arena = [&](const Request& request) {
    return ArenaOf(Choose({Subject{schedule::Parsed(GraphText(3, false).text())}}, target, request, nullptr).value());
  };
  const int64_t fastest = arena({.budget_bytes = 1 << 20});
  const int64_t lean = arena(schedule::kSize);
  const int64_t least = arena(schedule::kSmallest);
  REQUIRE(lean < fastest);
  target.arena_cache_size = 1 << 20;
  CHECK(arena({}) == fastest);
  CHECK(arena(schedule::kSize) == lean);
  target.arena_cache_size = least;
  CHECK(arena(schedule::kSize) == least);
}

TEST_CASE("a budget binds what the run-time adds, and a refusal says how much that is") {
  const target::Target target = schedule::TargetOf({});
  const Measurer measure = [](const model::Compilation& compilation) {
    model::Program program;
    program.region_bytes[target::kArenaRegion] = compilation.subgraphs[0].value().arena_bytes;
    program.unplanned_bytes = 1000;
    return program;
  };
  const auto choose = [&](int64_t budget) {
    return Choose({Subject{schedule::Parsed(GraphText(3, false).text())}}, target, {.budget_bytes = budget}, measure);
  };
  const int64_t least = choose(1 << 20).value().front[0].sram_bytes;
  CHECK(ArenaOf(choose(least).value()) == least - 1000);
  CHECK(
      MessageOf(choose(least - 1).status()).find(absl::StrFormat("at least %d bytes of SRAM, of which 1000", least)) !=
      std::string::npos);
}

}  // namespace
}  // namespace markeb::front
