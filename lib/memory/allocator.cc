// Each buffer goes to the lowest offset that the buffers ranked before it leave free. The search changes ranks.
#include "memory/allocator.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "support/math.h"

namespace markeb::memory {
namespace {

// In buffers looked at: a fixed part, and a part for each buffer that is too high.
constexpr int64_t kBaseWork = 400'000;
constexpr int64_t kWorkPerOffender = 4'000;
constexpr int64_t kMostWork = 8'000'000;
constexpr int64_t kQuickShare = 8;
constexpr int kMostRestarts = 160;
constexpr int64_t kRestartWork = 1'000'000;
constexpr int64_t kWorkPerReport = 100'000;

// Which buffers are placed first.
enum class Rule : uint8_t { kLargeThenGaps, kLarge, kLongLived, kEarly };

class Allocator {
 public:
  Allocator(const Problem& problem, int64_t goal_bytes, Effort effort, const Context& context)
      : problem_(problem),
        goal_bytes_(goal_bytes),
        effort_(effort),
        context_(context),
        count_(static_cast<int>(problem.requests.size())),
        neighbours_(count_),
        special_(count_),
        rank_(count_),
        offsets_(count_),
        queued_(count_) {}

  StatusOr<std::vector<int64_t>> Run() {
    MARKEB_RETURN_IF_ERROR(FindNeighbours());
    // Large buffers first is the usual winner. Long-lived ones first suits skip connections, and time order chains.
    std::vector<double> best_rank;
    int64_t least_excess = 0;
    const bool has_gaps = std::ranges::any_of(problem_.requests, &Request::is_gap);
    for (const Rule rule : {Rule::kLargeThenGaps, Rule::kLarge, Rule::kLongLived, Rule::kEarly}) {
      if (!best_rank.empty() && least_excess == 0) break;
      if (rule == Rule::kLargeThenGaps && !has_gaps) continue;
      for (int i = 0; i < count_; ++i) rank_[i] = FirstRank(request(i), rule);
      MARKEB_RETURN_IF_ERROR(PlaceAll());
      if (!best_rank.empty() && excess_ >= least_excess) continue;
      least_excess = excess_;
      best_rank = rank_;
    }
    if (best_rank != rank_) {
      rank_ = best_rank;
      MARKEB_RETURN_IF_ERROR(PlaceAll());
    }
    MARKEB_RETURN_IF_ERROR(Search());
    if (effort_.restarts) MARKEB_RETURN_IF_ERROR(Restart());
    return best_;
  }

 private:
  const Request& request(int i) const { return problem_.requests[i]; }
  bool Before(int a, int b) const { return rank_[a] != rank_[b] ? rank_[a] < rank_[b] : a < b; }
  int64_t ExcessOf(int i) const { return std::max<int64_t>(0, offsets_[i] + request(i).size_bytes - goal_bytes_); }

  static double FirstRank(const Request& request, Rule rule) {
    if (rule == Rule::kEarly) return static_cast<double>(request.live.begin);
    if (rule == Rule::kLargeThenGaps && request.is_gap) return 0;
    return -static_cast<double>(request.size_bytes) *
           static_cast<double>(rule == Rule::kLongLived ? request.live.size() : 1);
  }

  uint32_t Random(size_t bound) {
    seed_ = seed_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<uint32_t>((seed_ >> 33) % bound);
  }

  std::vector<int> Sorted(auto less) const {
    std::vector<int> order(count_);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), less);
    return order;
  }

  Status Report() {
    if (work_ < next_report_) return OkStatus();
    next_report_ = work_ + kWorkPerReport;
    return context_.Progress("allocate", 0);
  }

  // How far above `b` the start of `a` may not be, if one of them grows or shrinks.
  Range ForbiddenByPieces(int a, int b) const {
    std::optional<Range> all;
    const std::vector<Extent> theirs = request(b).Pieces();
    for (const Extent& own : request(a).Pieces()) {
      for (const auto& [bytes, live] : theirs) {
        const Range range{bytes.begin - own.bytes.end, bytes.end - own.bytes.begin};
        if (own.live.Meets(live)) all = range.Joined(all.value_or(range));
      }
    }
    return all.value_or(Range{});
  }

  void Link(int a, int b, std::optional<Range> forbidden) {
    for (const auto& [own, other] : {std::pair(a, b), std::pair(b, a)}) {
      std::vector<int>& neighbours = neighbours_[own];
      neighbours.push_back(other);
      if (!forbidden) continue;
      std::swap(neighbours.back(), neighbours[special_[own].size()]);
      special_[own].push_back(own == a ? *forbidden : Range{-forbidden->end, -forbidden->begin});
    }
  }

  Status FindNeighbours() {
    std::vector<std::vector<const Overlap*>> overlaps(count_);
    for (const Overlap& overlap : problem_.overlaps) {
      overlaps[overlap.input].push_back(&overlap);
      overlaps[overlap.output].push_back(&overlap);
    }
    const auto forbidden = [&](int a, int b) -> std::optional<Range> {
      const int64_t spare = request(b).size_bytes - request(a).size_bytes;
      for (const Overlap* overlap : overlaps[a]) {
        if (overlap->input == b) return Range{-overlap->below_bytes, spare + overlap->above_bytes};
        if (overlap->output == b) return Range{spare - overlap->above_bytes, overlap->below_bytes};
      }
      if (request(a).pieces.empty() && request(b).pieces.empty()) return std::nullopt;
      return ForbiddenByPieces(a, b);
    };
    std::vector<int> alive;
    for (const int i : Sorted([&](int a, int b) { return request(a).live.begin < request(b).live.begin; })) {
      std::erase_if(alive, [&](int other) { return request(other).live.end <= request(i).live.begin; });
      for (const int other : alive) Link(i, other, forbidden(i, other));
      alive.push_back(i);
      work_ += std::ssize(alive);
      MARKEB_RETURN_IF_ERROR(Report());
    }
    return OkStatus();
  }

  int64_t LowestOffset(int i) {
    forbidden_.clear();
    for (size_t n = 0; n < neighbours_[i].size(); ++n) {
      const int other = neighbours_[i][n];
      if (!Before(other, i)) continue;
      const Range range =
          n < special_[i].size() ? special_[i][n] : Range{-request(i).size_bytes, request(other).size_bytes};
      forbidden_.push_back({offsets_[other] + range.begin, offsets_[other] + range.end});
    }
    work_ += static_cast<int64_t>(neighbours_[i].size()) + 1;
    std::sort(forbidden_.begin(), forbidden_.end(), [](const Range& a, const Range& b) { return a.begin < b.begin; });
    int64_t offset = 0;
    for (const Range& range : forbidden_) {
      if (offset <= range.begin) break;
      offset = std::max(offset, RoundUp(range.end, request(i).alignment));
    }
    return offset;
  }

  Status PlaceAll() {
    excess_ = 0;
    const std::vector<int> order = Sorted([&](int a, int b) { return Before(a, b); });
    for (int position = 0; position < count_; ++position) rank_[order[position]] = position;
    for (const int i : order) {
      offsets_[i] = LowestOffset(i);
      excess_ += ExcessOf(i);
      MARKEB_RETURN_IF_ERROR(Report());
    }
    KeepIfLowest();
    return OkStatus();
  }

  void KeepIfLowest() {
    work_ += count_ / 8;
    const int64_t height = Height(problem_, offsets_);
    if (!best_.empty() && height >= best_height_) return;
    best_height_ = height;
    best_ = offsets_;
  }

  void Move(int i, int64_t offset) {
    excess_ -= ExcessOf(i);
    offsets_[i] = offset;
    excess_ += ExcessOf(i);
    if (ExcessOf(i) > 0) offenders_.push_back(i);
  }

  // Gives `moved` a new rank and places again what that affects. Takes it back if the excess grows by over `slack`.
  Status TryRank(int moved, double rank, int64_t slack) {
    const int64_t old_excess = excess_;
    const double old_rank = std::exchange(rank_[moved], rank);
    const auto later = [&](int a, int b) { return Before(b, a); };
    const auto enqueue = [&](int i) {
      if (queued_[i]) return;
      queued_[i] = true;
      queue_.push_back(i);
      std::push_heap(queue_.begin(), queue_.end(), later);
    };
    undo_.clear();
    enqueue(moved);
    for (const int other : neighbours_[moved]) {
      if (rank_[other] >= std::min(rank, old_rank)) enqueue(other);
    }
    while (!queue_.empty()) {
      MARKEB_RETURN_IF_ERROR(Report());
      std::pop_heap(queue_.begin(), queue_.end(), later);
      const int i = queue_.back();
      queue_.pop_back();
      queued_[i] = false;
      const int64_t offset = LowestOffset(i);
      if (offset == offsets_[i]) continue;
      undo_.emplace_back(i, offsets_[i]);
      Move(i, offset);
      for (const int other : neighbours_[i]) {
        if (Before(i, other)) enqueue(other);
      }
    }
    if (excess_ < old_excess) KeepIfLowest();
    if (excess_ <= old_excess + slack) return OkStatus();
    rank_[moved] = old_rank;
    for (const auto& [i, offset] : undo_) Move(i, offset);
    return OkStatus();
  }

  int PickOffender() {
    while (true) {
      const uint32_t pick = Random(offenders_.size());
      const int offender = offenders_[pick];
      offenders_[pick] = offenders_.back();
      offenders_.pop_back();
      if (ExcessOf(offender) == 0) continue;
      offenders_.push_back(offender);
      return offender;
    }
  }

  Status Search() {
    for (int i = 0; i < count_; ++i) {
      if (ExcessOf(i) > 0) offenders_.push_back(i);
    }
    const int64_t most = std::min(kMostWork, kBaseWork + kWorkPerOffender * static_cast<int64_t>(offenders_.size())) /
                         (effort_.thorough ? 1 : kQuickShare);
    for (const int64_t end = work_ + most; excess_ > 0 && work_ < end; ++work_) {
      // What pushes a buffer too high is itself or a few conflicts away.
      int moved = PickOffender();
      if (neighbours_[moved].empty()) continue;
      const auto any_neighbour = [&](int i) { return neighbours_[i][Random(neighbours_[i].size())]; };
      for (uint32_t hops = Random(4); hops > 0; --hops) moved = any_neighbour(moved);
      const int passed = any_neighbour(moved);
      const double step = (1 + Random(1000)) * static_cast<double>(count_) / 4000;
      const int64_t slack = Random(16) == 0 ? excess_ / static_cast<int64_t>(1 + Random(4)) : 0;
      const double rank = rank_[passed] + (Before(passed, moved) ? -step : step);
      MARKEB_RETURN_IF_ERROR(TryRank(moved, rank, std::min(slack, goal_bytes_ / 8)));
    }
    return OkStatus();
  }

  // One move at a time cannot restack long-lived buffers, since each upsets everything above it. So this places all
  // of them afresh, and each time promotes every buffer that ended too high, with one of its neighbours.
  Status Restart() {
    std::vector<double> ranks;  // Negative, so that a factor promotes.
    for (const Request& each : problem_.requests) ranks.push_back(FirstRank(each, Rule::kLongLived));
    const auto promote = [&](int i) { ranks[i] *= (600 + Random(1000)) / 600.0; };
    const int64_t end = work_ + kRestartWork;
    for (int round = 0; round < kMostRestarts && work_ < end && best_height_ > goal_bytes_; ++round) {
      rank_ = ranks;
      MARKEB_RETURN_IF_ERROR(PlaceAll());
      for (int i = 0; i < count_; ++i) {
        if (ExcessOf(i) == 0 || neighbours_[i].empty()) continue;
        promote(i);
        promote(neighbours_[i][Random(neighbours_[i].size())]);
      }
    }
    return OkStatus();
  }

  const Problem& problem_;
  const int64_t goal_bytes_;
  const Effort effort_;
  const Context& context_;
  const int count_;
  std::vector<std::vector<int>> neighbours_;  // Alive at the same time.
  // For the first neighbours, with which some bytes may be shared. The distances above a neighbour that are ruled out
  // lie strictly between the two ends of its range.
  std::vector<std::vector<Range>> special_;
  std::vector<double> rank_;
  std::vector<int64_t> offsets_;
  int64_t excess_ = 0;          // Summed over the buffers that end above the goal.
  std::vector<int> offenders_;  // Holds at least those.
  std::vector<int64_t> best_;
  int64_t best_height_ = 0;
  int64_t work_ = 0;
  int64_t next_report_ = 0;
  uint64_t seed_ = 1;

  // Scratch space, kept between steps.
  std::vector<Range> forbidden_;
  std::vector<int> queue_;
  std::vector<bool> queued_;
  std::vector<std::pair<int, int64_t>> undo_;
};

}  // namespace

StatusOr<std::vector<int64_t>> Allocate(const Problem& problem, int64_t goal_bytes, Effort effort,
                                        const Context& context) {
  return Allocator(problem, goal_bytes, effort, context).Run();
}

}  // namespace markeb::memory
