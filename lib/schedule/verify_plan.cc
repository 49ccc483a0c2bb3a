#include "schedule/verify_plan.h"

#include <algorithm>
#include <array>
#include <map>

#include "packing/footprint.h"

namespace markeb::schedule {
namespace {

using packing::StorageId;

// The byte at `address` is byte `address - shift` of `owner`: a storage or, below zero, an encoded filter.
struct Content {
  int owner = 0;
  int64_t shift = 0;

  bool operator==(const Content&) const = default;
};

struct Extent {
  int region = 0;
  Range bytes;
  Content content;
};

class Ledger {
 public:
  void Write(const Extent& extent) {
    auto& runs = regions_[extent.region];
    const auto split = [&](int64_t at) {
      auto next = runs.lower_bound(at);
      if (next == runs.begin() || std::prev(next)->second.end <= at) return next;
      const Run rest = std::prev(next)->second;
      std::prev(next)->second.end = at;
      return runs.emplace_hint(next, at, rest);
    };
    const auto end = split(extent.bytes.end);
    runs.erase(split(extent.bytes.begin), end);
    runs.emplace(extent.bytes.begin, Run{extent.bytes.end, extent.content});
  }

  bool Holds(const Extent& extent) const {
    const auto& runs = regions_[extent.region];
    auto run = runs.upper_bound(extent.bytes.begin);
    if (run == runs.begin()) return false;
    int64_t at = extent.bytes.begin;
    for (--run; run != runs.end() && at < extent.bytes.end; ++run) {
      if (run->first > at || run->second.end <= at || run->second.content != extent.content) return false;
      at = run->second.end;
    }
    return at >= extent.bytes.end;
  }

 private:
  struct Run {
    int64_t end = 0;
    Content content;
  };
  std::array<std::map<int64_t, Run>, target::kRegionCount> regions_;
};

class PlanChecker {
 public:
  explicit PlanChecker(const Plan& plan) : plan_(plan), graph_(*plan.graph), own_storages_(graph_.segments.size()) {
    for (const packing::Declared& declared : graph_.declared) {
      if (declared.segment) own_storages_[*declared.segment].push_back(declared.storage);
    }
  }

  Status Run(const Context& context) {
    for (const StorageId input : graph_.inputs) ledger_.Write(Whole(input));
    const std::vector<StorageId> variables = Variables();
    for (const StorageId variable : variables) ledger_.Write(Whole(variable));
    int64_t count = 0;
    for (size_t segment = 0; segment < graph_.segments.size(); ++segment) {
      if (graph_.segments[segment].cpu_node.valid()) {
        const int kernel = static_cast<int>(graph_.segments[segment].kernels.begin);
        MARKEB_RETURN_IF_ERROR(Check(Compute{.kernel = kernel, .box = {{}, {1, 1, 1}}}));
      }
      for (const Extent& input : OwnRegion(segment, target::kInputRegion)) ledger_.Write(input);
      for (const Step& step : plan_.steps[segment]) {
        if (count++ % 256 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("check", 0));
        MARKEB_RETURN_IF_ERROR(std::visit([&](const auto& each) { return Check(each); }, step));
      }
      for (const Extent& output : OwnRegion(segment, target::kOutputRegion)) {
        if (!ledger_.Holds(output)) return Internal("the plan overwrites output %d of a stream", output.content.owner);
      }
    }
    for (const auto* kept : {&graph_.outputs, &variables}) {
      for (const StorageId id : *kept) {
        if (!ledger_.Holds(Whole(id))) return Internal("the plan overwrites storage %d, which must last", id.index);
      }
    }
    return OkStatus();
  }

 private:
  std::vector<StorageId> Variables() const {
    std::vector<StorageId> variables;
    for (const packing::Declared& declared : graph_.declared) {
      if (graph_.storage(declared.storage).role == packing::Role::kVariable) variables.push_back(declared.storage);
    }
    return variables;
  }

  // What lies in a region that only this segment has.
  std::vector<Extent> OwnRegion(size_t segment, int region) const {
    std::vector<Extent> extents;
    for (const StorageId id : own_storages_[segment]) {
      if (plan_.buffers[id.index].region == region) extents.push_back(Whole(id));
    }
    return extents;
  }

  Extent Whole(StorageId id) const {
    const Buffer& buffer = plan_.buffers[id.index];
    const packing::Storage& storage = graph_.storage(id);
    return {buffer.region,
            {buffer.offset, buffer.offset + storage.shape.h * storage.RowBytes(buffer.layout)},
            {id.index, buffer.offset}};
  }

  Extent Weights(int index, int64_t offset) const {
    return {plan_.sram_region,
            {offset, offset + static_cast<int64_t>(plan_.weights[index].bytes.size())},
            {-1 - index, offset}};
  }

  Status FindReads(const packing::View& view, const Box& box, int round) {
    const packing::Storage& storage = graph_.storage(view.storage);
    const Range span = packing::StorageRows(storage, view, box);
    MARKEB_RETURN_IF_ERROR(AddRows(view.storage, span, round, reads_));
    // A view that steps over rows says nothing about those: another writer may not have reached them yet.
    const int64_t row_bytes = storage.RowBytes(Layout::kNhwc);
    const int64_t rows = view.stride_y > row_bytes ? box.size.h : 1;
    const int64_t columns = view.stride_x > row_bytes ? box.size.w : 1;
    if (rows * columns == 1) return OkStatus();
    reads_.clear();
    for (int64_t y = 0; y < rows; ++y) {
      for (int64_t x = 0; x < columns; ++x) {
        const Box part{{box.begin.h + y, box.begin.w + x, box.begin.c},
                       {box.size.h / rows, box.size.w / columns, box.size.c}};
        MARKEB_RETURN_IF_ERROR(AddRows(view.storage, packing::StorageRows(storage, view, part), round, reads_));
      }
    }
    return OkStatus();
  }

  // Whole rows, in one piece or, where a ring wraps, in two.
  Status AddRows(StorageId id, Range rows, int round, std::vector<Extent>& extents) const {
    const packing::Storage& storage = graph_.storage(id);
    const Buffer& buffer = plan_.buffers[id.index];
    const int64_t row_bytes = storage.RowBytes(buffer.layout);
    const int64_t slots = buffer.ring_rows > 0 ? buffer.ring_rows : storage.shape.h;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t slot = buffer.Slot(row, round);
      const bool may_start_here = row == rows.begin || buffer.layout == Layout::kBricks;
      if (slot < 0 || slot >= slots || rows.size() > slots || slots * row_bytes > buffer.size_bytes ||
          !may_start_here) {
        return Internal("the plan's buffer for storage %d cannot hold rows %d to %d", id.index, rows.begin, rows.end);
      }
      const int64_t count = std::min(rows.end - row, slots - slot);
      const int64_t begin = buffer.offset + slot * row_bytes;
      extents.push_back({buffer.region, {begin, begin + count * row_bytes}, {id.index, begin - row * row_bytes}});
      row += count;
    }
    return OkStatus();
  }

  Status Check(const LoadWeights& load) {
    ledger_.Write(Weights(load.weights, load.offset));
    return OkStatus();
  }

  Status Check(const Compute& step) {
    const packing::Kernel& kernel = graph_.kernels[step.kernel];
    // With the slices of channels before it: in a reshaped storage, those may lie in other rows.
    const Box done{{step.box.begin.h, step.box.begin.w, 0},
                   {step.box.size.h, step.box.size.w, step.box.begin.c + step.box.size.c}};
    writes_.clear();
    for (const packing::View& output : kernel.outputs) {
      const Box box = kernel.engine == packing::Engine::kNpu ? packing::StoredBox(kernel, done) : Box{{}, output.shape};
      MARKEB_RETURN_IF_ERROR(AddRows(output.storage, packing::StorageRows(graph_.storage(output.storage), output, box),
                                     step.round, writes_));
    }
    for (size_t operand = 0; operand <= kernel.inputs.size(); ++operand) {
      reads_.clear();
      bool pointwise = false;
      if (operand == kernel.inputs.size()) {
        for (const Blob& blob : {step.weights, step.scales}) {
          if (blob.sram_offset) reads_.push_back(Weights(blob.index, *blob.sram_offset));
        }
      } else if (const packing::Operand& input = kernel.inputs[operand];
                 !input.scalar && graph_.storage(input.view.storage).role != packing::Role::kConstant) {
        MARKEB_RETURN_IF_ERROR(FindReads(input.view, packing::Footprint(kernel, operand, step.box).box, step.round));
        pointwise = packing::IsPointwise(kernel, operand) && plan_.buffers[input.view.storage.index].offset ==
                                                                 plan_.buffers[kernel.output().storage.index].offset;
      }
      for (const Extent& read : reads_) {
        const auto clobbers = [&](const Extent& write) {
          return write.region == read.region && write.bytes.Meets(read.bytes) && write.content != read.content;
        };
        if (!ledger_.Holds(read) || (!pointwise && std::any_of(writes_.begin(), writes_.end(), clobbers))) {
          return Internal("the plan overwrites operand %d of kernel %d (operator %d) before row %d is done", operand,
                          step.kernel, kernel.source_op, step.box.begin.h);
        }
      }
    }
    // Rows change hands with the last slice of their channels.
    if (step.box.begin.c + step.box.size.c < kernel.shape.c) return OkStatus();
    for (const Extent& write : writes_) ledger_.Write(write);
    return OkStatus();
  }

  const Plan& plan_;
  const packing::PackedGraph& graph_;
  std::vector<std::vector<StorageId>> own_storages_;  // For each segment.
  Ledger ledger_;
  std::vector<Extent> reads_;
  std::vector<Extent> writes_;
};

}  // namespace

Status VerifyPlan(const Plan& plan, const Context& context) { return PlanChecker(plan).Run(context); }

}  // namespace markeb::schedule
