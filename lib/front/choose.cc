#include "front/choose.h"

#include <algorithm>
#include <tuple>

#include "front/objective.h"
#include "schedule/summarise.h"
#include "schedule/tuning.h"

namespace markeb::front {
namespace {

namespace tuning = schedule::tuning;

// One plan for each subgraph.
struct Point {
  struct Part {
    size_t subgraph = 0;
    Rung* rung = nullptr;
    int64_t arena_base = 0;
  };

  std::vector<Part> parts;
  Cost cost;
  int64_t beside_bytes = 0;   // Of SRAM, that the run-time adds to the plans'.
  int64_t runtime_bytes = 0;  // Of those, the CPU operators' tensors.
};

// Each subgraph gets the arena above those before it, since one may run in the middle of another. They share the fast
// region, which keeps nothing between streams.
Point With(Point point, size_t subgraph, Rung& rung, int64_t alignment, bool has_fast_region) {
  Cost& cost = point.cost;
  int64_t& arena_bytes = has_fast_region ? cost.arena_bytes : cost.sram_bytes;
  point.parts.push_back({subgraph, &rung, RoundUp(arena_bytes, alignment)});
  arena_bytes = point.parts.back().arena_base + rung.draft.plan.arena_bytes;
  if (has_fast_region) cost.sram_bytes = std::max(cost.sram_bytes, rung.cost.sram_bytes);
  cost.cycles += rung.cost.cycles;
  cost.flash_bytes += rung.cost.flash_bytes;
  return point;
}

// Drops each point that one with no more memory and flash all but matches, and thins out the rest if they are many.
// Beside a dedicated SRAM no flash excuses a point, so that Size's is never beaten in memory and cycles at once.
void Prune(std::vector<Point>& points, bool has_fast_region) {
  std::ranges::stable_sort(points, {}, [](const Point& point) {
    return std::tuple(point.cost.sram_bytes, point.cost.arena_bytes, point.cost.cycles);
  });
  for (int64_t parts = tuning::kNegligibleParts; parts > 0; parts /= 2) {
    const auto nearly_within = [&](int64_t a, int64_t b) { return a <= b + b / parts; };
    std::vector<Point> kept;
    for (Point& point : points) {
      const Cost& own = point.cost;
      const auto matches = [&](const Point& other) {
        return other.cost.arena_bytes <= own.arena_bytes && nearly_within(other.cost.cycles, own.cycles) &&
               (has_fast_region || nearly_within(other.cost.flash_bytes,
                                                 own.flash_bytes + own.flash_bytes / tuning::kNegligibleFlashParts));
      };
      if (std::ranges::none_of(kept, matches)) kept.push_back(std::move(point));
    }
    points = std::move(kept);
    if (std::ssize(points) <= tuning::kMostPoints) break;
  }
}

model::Compilation LayOut(const Point& point, size_t subgraph_count) {
  model::Compilation compilation;
  compilation.subgraphs.resize(subgraph_count);
  for (const auto& [subgraph, rung, arena_base] : point.parts)
    compilation.subgraphs[subgraph].emplace(lowering::LayOut(rung->draft.plan, arena_base)).graph = rung->draft.graph;
  return compilation;
}

// A run-time's own tensors fill the gaps of a plan, so what they add is known only for each plan by itself.
Status AddRuntime(const Measurer& measure, size_t subgraph_count, const Context& context, std::vector<Point>& points) {
  std::vector<Point> measured;
  Status refusal;
  for (Point& point : points) {
    MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 1));
    const StatusOr<model::Program> program = measure(LayOut(point, subgraph_count));
    if (!program.ok()) {
      // A smaller plan may keep within the format's limits.
      if (program.status().code() != error::kLimitExceeded) return program.status();
      refusal.Update(program.status());
      continue;
    }
    point.beside_bytes = program->SramBytes(/*has_fast_region=*/false) - point.cost.sram_bytes;
    point.runtime_bytes = program->unplanned_bytes - program->state_bytes;
    measured.push_back(std::move(point));
  }
  points = std::move(measured);
  return points.empty() ? refusal : OkStatus();
}

std::vector<Cost> CostsOf(const std::vector<Point>& points, bool with_runtime) {
  std::vector<Cost> costs;
  for (const Point& point : points) costs.emplace_back(point.cost).sram_bytes += with_runtime ? point.beside_bytes : 0;
  return costs;
}

std::string WhyNothingFits(const Point& smallest, const Request& request, int64_t limit_bytes) {
  const int64_t needed = smallest.cost.sram_bytes + smallest.beside_bytes;
  const char* origin = request.budget_bytes ? "" : ", the memory mode's arena_cache_size";
  if (smallest.parts.empty())
    return safe::StrFormat("no plan fits in %d bytes%s; the smallest needs %d. Raise --arena-cache-size to that",
                           limit_bytes, origin, needed);
  std::string text = safe::StrFormat("the model needs at least %d bytes of SRAM", needed);
  if (smallest.runtime_bytes > 0)
    safe::StrAppendFormat(&text, ", of which %d are CPU operators' tensors that the run-time places",
                          smallest.runtime_bytes);
  const schedule::Draft& largest = std::ranges::max(smallest.parts, {}, [](const Point::Part& part) {
                                     return part.rung->cost.sram_bytes;
                                   }).rung->draft;
  return text +
         safe::StrFormat(
             ", and the budget is %d%s. The peak is %s. Raise --arena-cache-size to %d, or make those tensors smaller",
             limit_bytes, origin, schedule::DescribePeak(*largest.graph, largest.arrangement), needed);
}

}  // namespace

StatusOr<Choice> Choose(std::vector<std::optional<Subject>> subjects, const target::Target& target,
                        const Request& request, const Measurer& measure, const Context& context) {
  const bool has_fast_region = target.HasFastRegion();
  Choice choice;
  choice.ladders.resize(subjects.size());
  choice.plans.resize(subjects.size());
  std::vector<Point> points(1);
  int64_t plain_bytes = 0;
  for (size_t s = subjects.size(); s-- > 0;) {
    if (!subjects[s]) continue;
    const int64_t alignment = subjects[s]->options.cpu_tensor_alignment;
    Ladder& ladder = *(choice.ladders[s] = std::make_unique<Ladder>(*std::move(subjects[s]), target));
    MARKEB_RETURN_IF_ERROR(ladder.Build(context));
    plain_bytes = has_fast_region ? std::max(plain_bytes, ladder.plain_bytes())
                                  : RoundUp(plain_bytes, alignment) + ladder.plain_bytes();
    std::vector<Point> longer;
    for (const Point& point : points) {
      for (Rung& rung : ladder.rungs()) longer.push_back(With(point, s, rung, alignment, has_fast_region));
    }
    points = std::move(longer);
    Prune(points, has_fast_region);
  }
  if (measure && !has_fast_region) MARKEB_RETURN_IF_ERROR(AddRuntime(measure, subjects.size(), context, points));
  choice.front = FrontOf(CostsOf(points, /*with_runtime=*/true));

  // The goals weigh the plans alone. Only a limit binds the run-time's part too.
  const std::optional<int64_t> limit_bytes = request.budget_bytes ? request.budget_bytes : target.arena_cache_size;
  const std::vector<Cost> costs = CostsOf(points, limit_bytes.has_value());
  std::optional<size_t> picked = Pick(costs, request, target.arena_cache_size, plain_bytes);
  if (!picked) {
    picked = Pick(costs, {.budget_bytes = choice.front.front().sram_bytes}, std::nullopt, plain_bytes);
    const std::string message = WhyNothingFits(points[*picked], request, *limit_bytes);
    if (!request.allow_over_budget) return OverBudget("%s", message);
    context.Log(Severity::kWarning, message);
  }
  if (request.goal == Goal::kPerformance && !limit_bytes)
    choice.worthwhile_budget = WorthwhileBudget(choice.front, points[*picked].cost.cycles);
  choice.compilation = LayOut(points[*picked], subjects.size());
  for (const auto& [subgraph, rung, arena_base] : points[*picked].parts) {
    MARKEB_ASSIGN_OR_RETURN(choice.plans[subgraph], schedule::Finish(std::move(rung->draft), arena_base, context));
    choice.ladders[subgraph]->rungs().clear();
  }
  return choice;
}

}  // namespace markeb::front
