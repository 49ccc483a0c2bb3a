#include "cost/block_search.h"

#include <limits>

#include "cost/cost.h"

namespace markeb::cost {
namespace {

constexpr double kNoScore = std::numeric_limits<double>::infinity();

// The sizes worth trying along one axis, smallest first, with their cuts made on demand.
class Ladder {
 public:
  using CutFunction = Cut (OperationModel::*)(int64_t) const;

  // For each count of blocks only the smallest size that gives it: a larger one fills more buffer for nothing.
  Ladder(const OperationModel& model, CutFunction cut, int64_t outputs, int64_t step, int64_t whole_step,
         int64_t largest)
      : model_(model), cut_(cut) {
    const auto total = static_cast<uint32_t>(outputs);
    for (int64_t size = step; size < outputs && size <= largest && size_ < kRungs - 1;) {
      Add(size);
      const uint32_t fewer = (total - 1) / static_cast<uint32_t>(size);
      size = AlignUp(std::max<int64_t>((total + fewer - 1) / fewer, size + size / 8 + 1), step);
    }
    const int64_t whole = AlignUp(outputs, whole_step);
    if (whole <= largest) Add(whole);
  }

  int size() const { return size_; }
  int64_t block(int rung) const { return blocks_[rung]; }

  const Cut& cut(int rung) {
    if ((made_ >> rung & 1) == 0) cuts_[rung].value = (model_.*cut_)(blocks_[rung]);
    made_ |= uint32_t{1} << rung;
    return cuts_[rung].value;
  }

 private:
  static constexpr int kRungs = 32;
  // Left uninitialised: clearing them all would cost as much as several candidates.
  union Slot {
    Slot() {}  // NOLINT(modernize-use-equals-default)
    Cut value;
  };

  void Add(int64_t block) { blocks_[size_++] = block; }

  const OperationModel& model_;
  CutFunction cut_;
  int size_ = 0;
  uint32_t made_ = 0;
  std::array<int64_t, kRungs> blocks_;
  std::array<Slot, kRungs> cuts_;
};

struct Choice {
  target::Blocking blocking;
  double score = kNoScore;
};

struct Models {
  OperationModel calibrated;
  OperationModel nominal;
};

// Searches the blocks of one micro-block and weight order.
class BlockSearch {
 public:
  BlockSearch(const target::Npu& npu, const Workload& workload, const Models& models, const target::Blocking& traversal,
              const Hwc& step)
      : npu_(npu),
        workload_(workload),
        variant_(VariantOf(npu)),
        model_(models.calibrated),
        nominal_(models.nominal),
        blocking_(traversal),
        rows_(model_, &OperationModel::CutRows, workload.ofm.shape.h, step.h, step.h, variant_.largest_block.h),
        columns_(model_, &OperationModel::CutColumns, workload.ofm.shape.w, step.w, step.w, variant_.largest_block.w),
        depths_(model_, &OperationModel::CutDepth, workload.ofm.shape.c, step.c, WholeDepthStep(workload, traversal),
                variant_.largest_block.c) {}

  // Deeper blocks read a convolution's input less often but leave less area; the score has about one valley.
  void Run(Choice& best) {
    double least = kNoScore;
    int misses = 0;
    for (int depth = 0; depth < depths_.size() && misses < 2; ++depth) {
      if (workload_.block_depth > 0 && depths_.block(depth) != workload_.block_depth) continue;
      const double score = SearchDepth(depth, best);
      misses = score < least ? 0 : misses + 1;
      least = std::min(least, score);
    }
  }

 private:
  const target::Blocking& At(int row, int column, int depth) {
    blocking_.block = {rows_.block(row), columns_.block(column), depths_.block(depth)};
    return blocking_;
  }

  double Try(int row, int column, int depth, Choice& best) {
    const bool double_buffered = variant_.double_buffered(npu_, workload_, At(row, column, depth));
    const Hwc& block = blocking_.block;
    const double score =
        Hedged(Score(model_.Evaluate(rows_.cut(row), columns_.cut(column), depths_.cut(depth), double_buffered)),
               Score(nominal_.Evaluate(nominal_.CutRows(block.h), nominal_.CutColumns(block.w),
                                       nominal_.CutDepth(block.c), double_buffered)));
    if (score < best.score) best = {blocking_, score};
    return score;
  }

  // Walks the edge of what fits, from flat blocks to tall ones. Each height starts at the width that was best for
  // the one before, and narrows while that helps.
  double SearchDepth(int depth, Choice& best) {
    double least = kNoScore;
    int column = columns_.size() - 1;
    int misses = 0;
    for (int row = 0; row < rows_.size() && misses < 3; ++row) {
      while (column >= 0 && !variant_.fits(npu_, workload_, At(row, column, depth))) --column;
      if (column < 0) break;
      double score = Try(row, column, depth, best);
      for (int narrower = column - 1; narrower >= 0 && narrower >= column - Patience(row, column, depth); --narrower) {
        const double next = Try(row, narrower, depth, best);
        if (next >= score) continue;
        score = next;
        column = narrower;
      }
      misses = score < least ? 0 : misses + 1;
      least = std::min(least, score);
    }
    return least;
  }

  // Blocks that fit only once lie between the edge and the good ones, so the search goes on past them.
  int Patience(int row, int column, int depth) {
    return variant_.double_buffered(npu_, workload_, At(row, column, depth)) ? 1 : 6;
  }

  const target::Npu& npu_;
  const Workload& workload_;
  const Variant& variant_;
  const OperationModel& model_;
  const OperationModel& nominal_;
  target::Blocking blocking_;
  Ladder rows_;
  Ladder columns_;
  Ladder depths_;
};

}  // namespace

std::optional<target::Blocking> ChooseBlocking(const target::Target& target, const Workload& workload) {
  const Hwc& shape = workload.ofm.shape;
  if (std::min({shape.h, shape.w, shape.c, workload.ifm.shape.c}) < 1) return std::nullopt;
  if (std::max({shape.h, shape.w, shape.c}) > std::numeric_limits<int32_t>::max() / 2) return std::nullopt;

  const Variant& variant = VariantOf(target.npu);
  const Timing calibrated = CalibratedTiming(target.npu);
  const Timing nominal = NominalTiming();
  const std::vector<target::Blocking> traversals = variant.traversals(target.npu, workload);
  std::vector<Models> models;
  models.reserve(traversals.size());
  std::vector<std::pair<double, size_t>> by_bound;
  by_bound.reserve(traversals.size());
  for (const target::Blocking& traversal : traversals) {
    models.push_back({{target, workload, traversal, calibrated}, {target, workload, traversal, nominal}});
    by_bound.emplace_back(Hedged(models.back().calibrated.LeastCycles(), models.back().nominal.LeastCycles()),
                          by_bound.size());
  }
  std::sort(by_bound.begin(), by_bound.end());

  Choice best;
  for (const auto& [bound, index] : by_bound) {
    if (bound >= best.score) break;
    const target::Blocking& traversal = traversals[index];
    BlockSearch(target.npu, workload, models[index], traversal, variant.block_step(workload, traversal)).Run(best);
  }
  if (best.score == kNoScore) return std::nullopt;
  return best.blocking;
}

}  // namespace markeb::cost
