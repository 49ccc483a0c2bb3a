// Runs the plans in tests/unit/schedule/cases. A case is a line of options, and then a graph of primitive operators.
#include <sstream>

#include "catch.h"
#include "schedule/built.h"
#include "schedule/plan_text.h"
#include "text_cases.h"

namespace markeb::schedule {
namespace {

std::string PlanOf(const std::string& input) {
  std::istringstream words(input.substr(0, input.find('\n')));
  std::string npu;
  std::string memory_mode;
  words >> npu >> memory_mode;
  REQUIRE(target::FindNpu(npu) != nullptr);
  Options options;
  front::Request request;
  for (std::string word; words >> word;) {
    if (word == "size") {
      request = kSize;
    } else if (word == "budget") {
      words >> request.budget_bytes.emplace();
    } else if (word == "stripe-rows") {
      words >> options.force_stripe_rows.emplace();
    } else if (word == "split-above") {
      words >> options.force_split_above_bytes.emplace();
    } else {
      REQUIRE(word == "no-overlap");
      options.overlap = false;
    }
  }
  Built built{Parsed(input.substr(input.find('\n'))), TargetOf({npu.c_str(), memory_mode.c_str()})};
  if (const Status status = TryPlanAndLower(built, options, request); !status.ok()) return MessageOf(status);
  // So that an update cannot write down a wrong plan.
  CheckExact(built);
  return ToText(built.graph, built.plan);
}

TEST_CASE("the scheduler makes the plans that the text cases hold") { CheckTextCases("schedule/cases", PlanOf); }

}  // namespace
}  // namespace markeb::schedule
