#include "front/objective.h"

#include "catch.h"

namespace markeb::front {
namespace {

constexpr Request kSize{.goal = Goal::kSize};

// The example of front/objective.h.
constexpr Cost kPlans[] = {{20480, 0, 900000, 50000},
                           {22528, 0, 500000, 50000},
                           {40960, 0, 400000, 50000},
                           {65536, 0, 399000, 50000},
                           {131072, 0, 380000, 50000}};

TEST_CASE("each goal takes its own plan of one front") {
  const auto picked = [](const Request& request) { return Pick(kPlans, request, 65536); };
  CHECK(picked(kSize) == 1);
  CHECK(picked({}) == 2);
  CHECK(picked({.budget_bytes = 131072}) == 4);
  CHECK(picked({Goal::kSize, 131071}) == 3);
  CHECK_FALSE(picked({.budget_bytes = 20479}));
}

TEST_CASE("a budget is suggested only where it saves much, and then the least that saves most of it") {
  const schedule::FrontPoint front[] = {{1000, 1000}, {2000, 850}, {4000, 590}, {8000, 520}, {64000, 500}};
  CHECK(WorthwhileBudget(front, 1000).value_or(front[0]).sram_bytes == 4000);
  CHECK(WorthwhileBudget(front, 590).value_or(front[0]).sram_bytes == 64000);
  CHECK_FALSE(WorthwhileBudget(front, 520));
  CHECK_FALSE(WorthwhileBudget(front, 500));
}

TEST_CASE("Size does not buy a few bytes with a huge file, but does buy many") {
  const Cost plain{100000, 0, 1000000, 200000};
  const Cost few[] = {plain, {95000, 0, 1000000, 900000}};
  const Cost many[] = {plain, {40000, 0, 1000000, 900000}};
  CHECK(Pick(few, kSize, 0) == 0);
  CHECK(Pick(many, kSize, 0) == 1);
}

TEST_CASE("beside a dedicated SRAM, Size counts the arena too") {
  const Cost plans[] = {{1000, 4000000, 1000000, 50000}, {60000, 1000000, 1000000, 50000}};
  CHECK(Pick(plans, kSize, 0) == 1);
}

TEST_CASE("the front leaves out plans that no budget gives") {
  const Cost plans[] = {{300, 0, 50, 0}, {100, 0, 90, 0}, {200, 0, 95, 0}, {100, 0, 80, 0}};
  const std::vector<schedule::FrontPoint> front = FrontOf(plans);
  REQUIRE(front.size() == 2);
  CHECK((front[0].sram_bytes == 100 && front[0].cycles == 80));
  CHECK((front[1].sram_bytes == 300 && front[1].cycles == 50));
}

}  // namespace
}  // namespace markeb::front
