#include "schedule/place/bands.h"

#include <algorithm>

#include "packing/bands.h"
#include "packing/footprint.h"
#include "packing/kernel_list.h"

namespace markeb::schedule {
namespace {

int64_t KeptBytes(const packing::PackedGraph& graph) {
  return graph.banded->kept_rows * graph.storage(graph.banded->storage).RowBytes(Layout::kNhwc);
}

int64_t WindowPadding(const Analysis& analysis) {
  const int64_t kept_bytes = KeptBytes(*analysis.graph);
  return RoundUp(kept_bytes, analysis.options.cpu_tensor_alignment) - kept_bytes;
}

// Kept rows move as one row of pixels of a brick's depth.
target::Blocking BlockingOfMove(Analysis& analysis) {
  const Hwc shape{1, std::max<int64_t>(1, KeptBytes(*analysis.graph) / kBrickDepth), kBrickDepth};
  const packing::View view{analysis.graph->banded->storage, DataType::kInt8, shape, 0, shape.Elements(), kBrickDepth};
  const packing::Kernel move{.shape = shape, .inputs = {{view}}, .outputs = {view}, .stage = &packing::CopyStage()};
  return PriceTile(move, {.tile = shape}, nullptr, analysis.target, analysis.memo).blocking;
}

class BandCutter {
 public:
  explicit BandCutter(Analysis& analysis)
      : graph_(*analysis.graph),
        banded_(*graph_.banded),
        reader_(graph_.kernels[banded_.reader]),
        blocking_(BlockingOfMove(analysis)) {}

  std::vector<Step> Run(std::vector<Step> steps) {
    const auto reads = [&](const Step& step) {
      return std::holds_alternative<Compute>(step) && graph_.ReadsBands(std::get<Compute>(step).kernel.index);
    };
    int64_t readings_left = std::ranges::count_if(steps, reads);
    for (Step& step : steps) {
      if (!reads(step)) {
        result_.push_back(std::move(step));
        continue;
      }
      AddReading(std::get<Compute>(step));
      // Bands that nothing reads must still arrive before the window's memory is used again.
      if (--readings_left > 0) continue;
      while (arrived() < graph_.storage(banded_.storage).shape.h) EndJob(arrived());
    }
    return std::move(result_);
  }

 private:
  int64_t arrived() const { return (band_ + 1) * banded_.band_rows; }

  void EndJob(int64_t first_needed_row) {
    const Range kept{std::min(first_needed_row, arrived()), arrived()};
    result_.emplace_back(NextBand{band_++, kept, blocking_, KernelAt(banded_.reader)});
  }

  void AddReading(const Compute& whole) {
    const int64_t granule = packing::RowGranule(reader_);
    const int64_t end = whole.box.begin.h + whole.box.size.h;
    const auto needs = [&](int64_t row) {
      return packing::ImageRows(graph_, banded_, {row, std::min(row + granule, end)});
    };
    for (Range rows{whole.box.begin.h, whole.box.begin.h}; rows.end < end; rows.begin = rows.end) {
      while (needs(rows.begin).end > arrived()) EndJob(needs(rows.begin).begin);
      while (rows.end < end && needs(rows.end).end <= arrived()) rows.end = std::min(rows.end + granule, end);
      Compute part = whole;
      part.box = Narrowed(whole.box, Axis::kRows, rows);
      for (size_t operand = 0; operand < part.operands.size(); ++operand) {
        if (graph_.IsBanded(reader_.inputs[operand].view.storage)) part.operands[operand] = WindowAt(banded_, band_);
      }
      result_.emplace_back(std::move(part));
    }
  }

  const packing::PackedGraph& graph_;
  const packing::BandedInput& banded_;
  const packing::Kernel& reader_;
  const target::Blocking blocking_;
  int64_t band_ = 0;
  std::vector<Step> result_;
};

}  // namespace

int64_t WindowBytes(const Analysis& analysis) {
  const packing::PackedGraph& graph = *analysis.graph;
  const int64_t band_bytes = graph.banded->band_rows * graph.storage(graph.banded->storage).RowBytes(Layout::kNhwc);
  return RoundUp(WindowPadding(analysis) + KeptBytes(graph) + band_bytes, target::kAlignment);
}

Access WindowAt(const packing::BandedInput& banded, int64_t band) {
  return {.origin = {.h = band * banded.band_rows - banded.kept_rows}};
}

int64_t SpentWindowRows(const packing::PackedGraph& graph, int64_t first_needed_row, int64_t read_rows) {
  const packing::BandedInput& banded = *graph.banded;
  const int64_t last_band_row = RoundDown(graph.storage(banded.storage).shape.h - 1, banded.band_rows);
  const int64_t most_rows = banded.kept_rows + (read_rows > last_band_row ? banded.band_rows : 0);
  return std::clamp<int64_t>(first_needed_row - last_band_row + banded.kept_rows, 0, most_rows);
}

void CutIntoBands(Analysis& analysis, Plan& plan) {
  const packing::BandedInput& banded = *plan.graph->banded;
  Buffer& window = plan.buffers[banded.storage.index];
  window.at.offset += WindowPadding(analysis);
  window.size_bytes -= WindowPadding(analysis);
  window.ring = Ring{plan.graph->storage(banded.storage).shape};
  window.ring->shape.h = banded.kept_rows + banded.band_rows;
  plan.steps.front() = BandCutter(analysis).Run(std::move(plan.steps.front()));
}

bool HoldsWholeImage(const Plan& plan) {
  const std::optional<packing::BandedInput>& banded = plan.graph->banded;
  return banded && banded->copy.valid() && !plan.buffer(banded->copy).ring;
}

}  // namespace markeb::schedule
