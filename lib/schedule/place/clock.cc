#include "schedule/place/clock.h"

#include <algorithm>
#include <utility>

#include "cost/envelope.h"
#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

constexpr int64_t kFirstCommandBytes = tuning::kOpeningCommandBytes + tuning::kKernelCommandBytes;

}  // namespace

Clock::Clock(const Analysis& analysis, const Tactic& tactic, const std::vector<FreeSpace>& free, size_t group,
             bool sizes_are_estimates)
    : analysis_(analysis),
      tactic_(tactic),
      costs_(analysis.costs),
      free_(free),
      sizes_are_estimates_(sizes_are_estimates),
      latency_(costs_.LoadCycles(0)),
      load_demand_(static_cast<double>(costs_.FetchCycles(1 << 20)) / static_cast<double>(costs_.MoveCycles(1 << 20))),
      group_(group) {}

void Clock::Enter(size_t group) {
  if (std::exchange(group_, group) != group) previous_group_start_ = std::exchange(group_start_, next_step());
}

int64_t Clock::RoomBytes() const {
  int64_t bytes = free_[group_].TotalBytes();
  for (const Range& reserved : reserved_) bytes -= reserved.size();
  return std::max<int64_t>(0, bytes);
}

int64_t Clock::MoveCycles(int64_t size_bytes) const {
  return costs_.MoveCycles(size_bytes - (sizes_are_estimates_ ? size_bytes / (tuning::kReserveParts + 1) : 0));
}

template <typename Keeps>
std::optional<int> Clock::LookBack(int earliest, Keeps keeps) const {
  const int use = next_step();
  FreeSpace space = free_[group_];
  for (const Range& reserved : reserved_) space.Take(reserved);
  auto released = released_.rbegin();
  std::optional<int> reached;
  for (int from = use, changes = 0; changes < tuning::kLookBack; --from) {
    bool changed = from == use;
    if (from < use && GroupOf(from) != GroupOf(from + 1)) {
      space.Intersect(free_[GroupOf(from)]);
      changed = true;
    }
    for (; released != released_.rend() && released->last_step >= from; ++released, changed = true)
      space.Take(released->bytes);
    if (changed && !keeps(space)) break;
    changes += changed;
    reached = from;
    if (from <= earliest) break;
  }
  return reached;
}

std::optional<Gap> Clock::FindGap(int64_t size_bytes) const {
  int earliest = static_cast<int>(std::ranges::upper_bound(ends_, state_.flash_free - latency_) - ends_.begin());
  if (!tactic_.deep_prefetch)
    earliest = std::max(earliest, next_step() == group_start_ ? previous_group_start_ : next_step() - 1);
  int64_t offset = 0;
  const std::optional<int> from = LookBack(earliest, [&](const FreeSpace& space) {
    const std::optional<int64_t> found = space.Find(size_bytes);
    offset = found.value_or(offset);
    return found.has_value();
  });
  return from ? std::optional(Gap{{offset, offset + size_bytes}, *from}) : std::nullopt;
}

void Clock::Release(Range bytes) {
  std::erase(reserved_, bytes);
  released_.push_back({bytes, next_step() - 1});
}

// A step has the flash first, and loads have the rest of its time.
int64_t Clock::OpenTimeAt(int64_t time) const {
  const auto step = std::ranges::lower_bound(ends_, time) - ends_.begin();
  const int64_t before = step > 0 ? open_time_[step - 1] : 0;
  if (step == next_step()) return before + time - now();
  return std::max(before, open_time_[step] - (ends_[step] - time));
}

int64_t Clock::After(int64_t start, int64_t cycles) const {
  const int64_t open_time = OpenTimeAt(start) + cycles;
  const auto step =
      std::min<int64_t>(std::ranges::lower_bound(open_time_, open_time) - open_time_.begin(), next_step() - 1);
  return std::max(start, step < 0 ? open_time : ends_[step] + open_time - open_time_[step]);
}

Transfer Clock::PlanInto(const Gap& gap) const {
  const int use = next_step();
  // After the step that it runs beside, so that waiting for the gap does not drain the pipeline.
  int position = std::clamp(gap.from_step + 1, state_.position, use);
  // The command reader stops at a load until the engine has room for it. The kernels must have work meanwhile.
  const int64_t accepted = state_.latest_arrivals[cost::DmasInFlight(analysis_.target.npu) - 1];
  while (position < use && EndOf(position - 1) < accepted) ++position;
  const auto arrival = [&] {
    int64_t start = std::max({accepted, EndOf(gap.from_step - 1), EndOf(position - 3)});
    if (position == use) start = std::max(start, IssueTime(tuning::kLoadCommandBytes));
    int64_t flowing = std::max(start + latency_, state_.flash_free);
    // The first operation's many commands take the flash too, with no earlier kernel to hide behind.
    if (use == 0) flowing = std::max(flowing, start + costs_.FetchCycles(kFirstCommandBytes));
    return After(flowing, MoveCycles(gap.bytes.size()));
  };
  // From DRAM the first operation's commands take long, and leave the bus free.
  if (use == 1 && gap.from_step == 0 && state_.position == 0 && load_demand_ < 1 && arrival() > now()) position = 0;
  // A table is loaded by the same engine, and would queue behind these weights.
  for (auto table = std::ranges::lower_bound(late_tables_, position); table != late_tables_.end(); ++table) {
    if (*table < use && arrival() > EndOf(*table - 1)) position = *table + 1;
  }
  return {gap, position, arrival()};
}

// One DMA for several blobs saves commands and latency, but its first reader must wait for them all.
std::optional<Transfer> Clock::PlanJoined(int64_t size_bytes) const {
  if (!state_.open || !tactic_.deep_prefetch) return std::nullopt;
  const Gap gap{{state_.open->bytes.end, state_.open->bytes.end + size_bytes}, state_.open->from_step};
  const int64_t arrival = After(state_.latest_arrivals[0], MoveCycles(size_bytes));
  if (state_.open_step < next_step() && arrival > state_.open_deadline) return std::nullopt;
  const auto table = std::ranges::lower_bound(late_tables_, state_.position);
  if (table != late_tables_.end() && *table < next_step() && arrival > EndOf(*table - 1)) return std::nullopt;
  const auto holds_gap = [&](const FreeSpace& space) { return space.Contains(gap.bytes); };
  if (LookBack(gap.from_step, holds_gap) != gap.from_step) return std::nullopt;
  return Transfer{gap, state_.position, arrival, /*joins_previous=*/true};
}

std::optional<Transfer> Clock::Plan(int64_t size_bytes) const {
  if (const std::optional<Transfer> joined = PlanJoined(size_bytes)) return joined;
  const std::optional<Gap> gap = FindGap(size_bytes);
  return gap ? std::optional(PlanInto(*gap)) : std::nullopt;
}

void Clock::Start(const Transfer& transfer) {
  State& s = state_;
  s.lead -= MoveCycles(transfer.gap.bytes.size());
  s.flash_free = transfer.arrival;
  if (!transfer.joins_previous) {
    s.latest_arrivals[1] = s.latest_arrivals[0];
    s.flash_free += costs_.FetchCycles(tuning::kLoadCommandBytes);
    s.reader_free = transfer.position == next_step() ? IssueTime(tuning::kLoadCommandBytes)
                                                     : s.reader_free + costs_.ReadCycles(tuning::kLoadCommandBytes);
    s.open_step = next_step();
  }
  s.latest_arrivals[0] = transfer.arrival;
  s.ready = std::max(s.ready, transfer.arrival);
  s.position = transfer.position;
  s.open = transfer.gap;
}

int Clock::StartTable(int64_t size_bytes, int from_step) {
  const bool is_late = EndOf(from_step - 1) > state_.flash_free || !tactic_.deep_prefetch;
  const State before = state_;
  const Transfer transfer = PlanInto({{0, size_bytes}, from_step});
  Start(transfer);
  state_.open.reset();
  // Weights may overtake a table that must wait for its place.
  if (is_late) {
    state_.position = before.position;
    state_.latest_arrivals = before.latest_arrivals;
    state_.flash_free = before.flash_free;
    late_tables_.insert(std::ranges::upper_bound(late_tables_, transfer.position), transfer.position);
  }
  return transfer.position;
}

// The reader is at most two operations ahead.
int64_t Clock::IssueTime(int64_t command_bytes) const {
  return std::max(state_.reader_free, EndOf(next_step() - 3)) + costs_.ReadCycles(command_bytes);
}

int64_t Clock::IssueTimeOfNext(int64_t command_bytes) const {
  return IssueTime(command_bytes + (next_step() == 0 ? tuning::kOpeningCommandBytes : 0));
}

int64_t Clock::EndOfNext(const Duration& time, int64_t command_bytes, int64_t arrival) const {
  const int64_t issued = std::max({IssueTimeOfNext(command_bytes), state_.ready, arrival});
  return std::max(now() + time.cycles, issued + time.cold_cycles);
}

int64_t Clock::BlockedCycles(const Duration& time, int64_t command_bytes) const {
  const int64_t busy = time.flash_cycles + costs_.FetchCycles(command_bytes);
  const auto spare = static_cast<double>(std::max<int64_t>(0, time.cycles - busy));
  const int64_t blocked = time.cycles - static_cast<int64_t>(spare / load_demand_);
  return std::max(blocked, load_demand_ < 1 ? 0 : busy);
}

void Clock::Run(const Duration& time, int64_t command_bytes) {
  const int64_t blocked = BlockedCycles(time, command_bytes);
  // Loads that are under way have been timed without it.
  const int64_t end = std::max(EndOfNext(time, command_bytes), state_.flash_free + blocked);
  const int64_t open_time = OpenTimeAt(now()) + std::max<int64_t>(0, end - now() - blocked);
  state_.lead = std::min({state_.lead + open_time - OpenTimeAt(now()), open_time - OpenTimeAt(state_.flash_free),
                          MoveCycles(RoomBytes())});
  const int64_t issued = IssueTimeOfNext(command_bytes);
  if (state_.open_step == next_step()) state_.open_deadline = std::max(issued, EndOf(next_step() - 2));
  state_.reader_free = std::max(issued, state_.ready);
  ends_.push_back(end);
  open_time_.push_back(open_time);
  groups_.push_back(group_);
}

void Clock::WindBack(const Mark& mark) {
  state_ = mark.state;
  ends_.resize(mark.steps);
  open_time_.resize(mark.steps);
  groups_.resize(mark.steps);
  released_.resize(mark.released);
  reserved_ = mark.reserved;
}

}  // namespace markeb::schedule
