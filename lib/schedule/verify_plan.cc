#include "schedule/verify_plan.h"

#include <algorithm>
#include <array>
#include <utility>

#include "packing/footprint.h"
#include "schedule/place/bands.h"

namespace markeb::schedule {
namespace {

using packing::StorageId;

// What some bytes hold: the part of a storage that starts at `origin`, or a blob that starts at the offset `origin.c`.
struct Content {
  StorageId storage;
  BlobId blob;
  Hwc origin;

  bool operator==(const Content&) const = default;
};

enum class Use : uint8_t { kRead, kWrite };

// The content of every byte. Runs are joined, and gathered while they stay in one page, since many are a few bytes
// long.
class Ledger {
 public:
  void Begin(Use use, int region) {
    use_ = use;
    pages_ = &regions_[region];
    found_ = true;
  }

  void Add(Range bytes, const Content& content) {
    if (bytes.begin != run_.end || content != gathered_.content) {
      Gather();
      if (content != gathered_.content) Flush();
      gathered_.content = content;
      run_.begin = bytes.begin;
    }
    run_.end = bytes.end;
  }

  // Whether all that was read since Begin was there.
  bool End() {
    Gather();
    Flush();
    return found_;
  }

 private:
  static constexpr int64_t kPageBytes = 2048;
  static constexpr uint64_t kAll = ~uint64_t{0};
  using Mask = std::array<uint64_t, kPageBytes / 64>;  // A bit for each byte.
  struct Patch {
    Content content;
    Mask bytes;
  };
  struct Page {
    Content rest;  // Of the bytes that are in no patch.
    std::vector<Patch> patches;
  };

  static void Include(Mask& mask, const Mask& more) {
    for (size_t word = 0; word < mask.size(); ++word) mask[word] |= more[word];
  }
  static void Exclude(Mask& mask, const Mask& less) {
    for (size_t word = 0; word < mask.size(); ++word) mask[word] &= ~less[word];
  }

  void Gather() {
    while (!run_.empty()) {
      if (run_.begin / kPageBytes != page_) Flush();
      page_ = run_.begin / kPageBytes;
      const int64_t end = std::min(run_.end, (page_ + 1) * kPageBytes);
      for (int64_t count = 0; run_.begin < end; run_.begin += count) {
        const uint64_t at = run_.begin;
        count = std::min<int64_t>(end - run_.begin, 64 - at % 64);
        gathered_.bytes[at % kPageBytes / 64] |= kAll >> (64 - count) << at % 64;
      }
    }
  }

  void Flush() {
    auto& [content, bytes] = gathered_;
    if (bytes == Mask{}) return;
    if (std::ssize(*pages_) <= page_) pages_->resize(page_ + 1);
    Page& page = (*pages_)[page_];
    Mask held;
    held.fill(content == page.rest ? kAll : 0);
    for (const Patch& patch : page.patches) (patch.content == content ? Include : Exclude)(held, patch.bytes);
    if (use_ == Use::kRead) {
      Exclude(bytes, held);
      found_ &= bytes == Mask{};
    } else {
      Include(bytes, held);
      for (Patch& patch : page.patches) Exclude(patch.bytes, bytes);
      std::erase_if(page.patches, [](const Patch& patch) { return patch.bytes == Mask{}; });
      if (std::count(bytes.begin(), bytes.end(), kAll) == std::ssize(bytes)) {
        page = {content};
      } else {
        page.patches.push_back(gathered_);
      }
    }
    bytes = {};
  }

  std::array<std::vector<Page>, target::kLastingRegion + 1> regions_;
  std::vector<Page>* pages_ = nullptr;
  Use use_ = Use::kRead;
  int64_t page_ = 0;
  Range run_;         // The latest, which may yet grow.
  Patch gathered_{};  // Of the runs before it, in `page_`.
  bool found_ = true;
};

// Tells the ledger which bytes of a buffer a box of a view is. Depths are in bytes here, since a view may have another
// type than its storage.
class BoxWalker {
 public:
  BoxWalker(const Plan& plan, StorageId id, const Access& access, Ledger& ledger)
      : id_(id),
        storage_(plan.graph->storage(id)),
        buffer_(plan.buffer(id)),
        ledger_(ledger),
        shape_(InBytes(storage_.shape)),
        window_(buffer_.ring ? InBytes(buffer_.ring->shape) : shape_),
        origin_(InBytes(access.origin)) {
    if (buffer_.layout == Layout::kBricks) window_.c = RoundUp(window_.c, brick_bytes_);
  }

  // False if the buffer has no place for some of it, or if a read finds something else there.
  bool Walk(Use use, const packing::View& view, const Box& box, bool can_be_cut) {
    const std::optional<Axis> wraps = buffer_.ring ? buffer_.ring->wraps : std::nullopt;
    // Only bricks can wrap within one operation. Any other must be cut at the wrap, between two rows.
    const bool may_wrap = buffer_.layout == Layout::kBricks || (can_be_cut && wraps == Axis::kRows);
    if (wraps && !may_wrap && Along(buffer_.ring->shape, *wraps) > 1) return false;
    if (buffer_.at.offset < 0 || window_.Elements() > buffer_.size_bytes) return false;
    ledger_.Begin(use, buffer_.at.region);
    std::pair outer(view.stride_y, box.size.h);
    std::pair inner(view.stride_x, box.size.w);
    if (inner.second == 1 || (outer.second > 1 && outer.first < inner.first)) std::swap(outer, inner);
    for (int64_t i = 0; i < outer.second; ++i)
      AddRuns(view.OffsetOf(box.begin) + i * outer.first, box.size.c * SizeOf(view.type), inner.first, inner.second);
    return ledger_.End() && inside_;
  }

 private:
  Hwc InBytes(const Hwc& elements) const { return {elements.h, elements.w, elements.c * storage_.element_bytes}; }
  Hwc At(int64_t offset) const {
    return {offset / shape_.c / shape_.w, offset / shape_.c % shape_.w, offset % shape_.c};
  }

  // Equally spaced runs of the storage's dense bytes, as boxes of the storage.
  void AddRuns(int64_t offset, int64_t run_bytes, int64_t stride, int64_t count) {
    if (const Hwc at = At(offset); stride == shape_.c && at.w + count <= shape_.w && at.c + run_bytes <= shape_.c)
      return AddBox({at, {1, count, run_bytes}});
    if (stride == run_bytes) run_bytes *= std::exchange(count, 1);
    for (int64_t start = offset; count-- > 0; start += stride) {
      for (int64_t done = 0; done < run_bytes;) {
        const Hwc at = At(start + done);
        const int64_t depth = std::min(run_bytes - done, shape_.c - at.c);
        const int64_t pixels = depth == shape_.c ? std::min((run_bytes - done) / depth, shape_.w - at.w) : 1;
        AddBox({at, {1, pixels, depth}});
        done += pixels * depth;
      }
    }
  }

  // A box of one row.
  void AddBox(const Box& box) {
    Content content{.storage = id_, .origin = origin_};
    Hwc slot;
    for (const Axis axis : kAxes) {
      const Range lines{Along(box.begin, axis), Along(box.begin, axis) + Along(box.size, axis)};
      const int64_t extent = Along(window_, axis);
      int64_t& origin = Along(content.origin, axis);
      if (buffer_.ring && buffer_.ring->wraps == axis) {
        // One operation can wrap only once.
        touched_ = {std::min(touched_.begin, lines.begin), std::max(touched_.end, lines.end)};
        inside_ &= touched_.size() <= extent;
        origin += RoundDown(lines.begin - origin, extent);
        if (lines.end > origin + extent) {
          AddBox(Narrowed(box, axis, {lines.begin, origin + extent}));
          return AddBox(Narrowed(box, axis, {origin + extent, lines.end}));
        }
      }
      inside_ &= lines.begin >= origin && lines.end <= origin + extent;
      Along(slot, axis) = lines.begin - origin;
    }
    if (!inside_) return;
    const int64_t row = buffer_.at.offset + slot.h * window_.w * window_.c;
    const auto add = [&](int64_t start, int64_t size_bytes) { ledger_.Add({start, start + size_bytes}, content); };
    if (buffer_.layout == Layout::kBricks) {
      // A writer may overwrite all of its last brick.
      for (int64_t brick = slot.c / brick_bytes_; brick * brick_bytes_ < slot.c + box.size.c; ++brick)
        add(row + (brick * window_.w + slot.w) * brick_bytes_, box.size.w * brick_bytes_);
    } else if (box.size.c == window_.c) {
      add(row + slot.w * window_.c, box.size.w * window_.c);
    } else {
      for (int64_t x = slot.w; x < slot.w + box.size.w; ++x) add(row + x * window_.c + slot.c, box.size.c);
    }
  }

  const StorageId id_;
  const packing::Storage& storage_;
  const Buffer& buffer_;
  Ledger& ledger_;
  const int64_t brick_bytes_ = kBrickDepth * storage_.element_bytes;
  const Hwc shape_;
  Hwc window_;
  const Hwc origin_;
  Range touched_ = {INT64_MAX, 0};  // Along the axis that wraps.
  bool inside_ = true;
};

constexpr int64_t kElementsBetweenCalls = 1 << 18;

class PlanChecker {
 public:
  explicit PlanChecker(const Plan& plan) : plan_(plan), graph_(*plan.graph) {}

  Status Run(const Context& context) {
    std::vector<StorageId> variables;
    std::vector<std::array<std::vector<StorageId>, 2>> own(graph_.segments.size());  // Inputs, then outputs.
    for (const packing::Declared& declared : graph_.declared) {
      if (graph_.storage(declared.storage).role == packing::Role::kVariable) variables.push_back(declared.storage);
      const int region = plan_.buffer(declared.storage).at.region;
      if (declared.segment) own[*declared.segment][region == target::kOutputRegion].push_back(declared.storage);
    }
    MARKEB_RETURN_IF_ERROR(UseWhole(Use::kWrite, graph_.inputs));
    MARKEB_RETURN_IF_ERROR(UseWhole(Use::kWrite, variables));
    if (plan_.resident) UseBlobs(Use::kWrite, *plan_.resident);
    for (size_t segment = 0; segment < graph_.segments.size(); ++segment) {
      if (graph_.segments[segment].cpu_node.valid()) {
        const KernelId id = KernelAt(graph_.segments[segment].kernels.begin);
        MARKEB_RETURN_IF_ERROR(
            Check(Compute{.kernel = id, .operands = std::vector<Access>(plan_.kernel(id).inputs.size())}));
      }
      MARKEB_RETURN_IF_ERROR(UseWhole(Use::kWrite, own[segment][0]));
      for (size_t index = 0; index < plan_.steps[segment].size(); ++index) {
        const auto* compute = std::get_if<Compute>(&plan_.steps[segment][index]);
        const bool is_large = compute != nullptr && compute->box.size.Elements() > kElementsBetweenCalls;
        if (index % 16 == 0 || is_large) MARKEB_RETURN_IF_ERROR(context.Progress("check", 0));
        MARKEB_RETURN_IF_ERROR(std::visit([&](const auto& step) { return Check(step); }, plan_.steps[segment][index]));
      }
      MARKEB_RETURN_IF_ERROR(UseWhole(Use::kRead, own[segment][1]));
    }
    if (plan_.resident && !UseBlobs(Use::kRead, *plan_.resident))
      return Internal("the plan overwrites resident weights");
    MARKEB_RETURN_IF_ERROR(UseWhole(Use::kRead, graph_.outputs));
    return UseWhole(Use::kRead, variables);
  }

 private:
  bool UseBox(Use use, const packing::View& view, const Box& box, const Access& access, bool can_be_cut = false) {
    return BoxWalker(plan_, view.storage, access, ledger_).Walk(use, view, box, can_be_cut);
  }

  Status UseWhole(Use use, const std::vector<StorageId>& storages) {
    for (const StorageId id : storages) {
      if (graph_.IsBanded(id)) {
        MARKEB_RETURN_IF_ERROR(WriteBand(0));
        continue;
      }
      const packing::View all{id, DataType::kInt8, {1, 1, graph_.storage(id).size_bytes}};
      if (!UseBox(use, all, {{}, all.shape}, {})) return Internal("the plan does not keep all of storage %d", id.index);
    }
    return OkStatus();
  }

  bool UseBlob(Use use, BlobId blob, const Address& at) {
    ledger_.Begin(use, at.region);
    ledger_.Add({at.offset, at.offset + std::ssize(plan_.blob(blob).bytes)},
                {.blob = blob, .origin = {.c = at.offset}});
    return ledger_.End();
  }

  bool UseBlobs(Use use, const Load& load) {
    Address to = load.to;
    bool found = true;
    for (const BlobId blob : load.blobs) {
      found &= UseBlob(use, blob, to);
      to.offset += std::ssize(plan_.blob(blob).bytes);
    }
    return found;
  }

  Status Check(const Load& load) {
    UseBlobs(Use::kWrite, load);
    return OkStatus();
  }

  Status UseImageRows(Use use, Range rows, int64_t band) {
    const packing::Storage& image = graph_.storage(graph_.banded->storage);
    const int64_t row_bytes = image.RowBytes(Layout::kNhwc);
    const packing::View all{graph_.banded->storage, DataType::kInt8, {image.shape.h, 1, row_bytes}, 0, row_bytes};
    const Box box = Narrowed({{}, all.shape}, Axis::kRows, rows);
    if (rows.empty() || UseBox(use, all, box, WindowAt(*graph_.banded, band))) return OkStatus();
    return Internal("the window does not hold rows %d to %d of the image in band %d", rows.begin, rows.end, band);
  }

  Status WriteBand(int64_t band) {
    const int64_t first = band * graph_.banded->band_rows;
    return UseImageRows(Use::kWrite, {first, first + graph_.banded->band_rows}, band);
  }

  Status Check(const NextBand& next) {
    MARKEB_RETURN_IF_ERROR(UseImageRows(Use::kRead, next.kept_rows, next.band));
    MARKEB_RETURN_IF_ERROR(UseImageRows(Use::kWrite, next.kept_rows, next.band + 1));
    return WriteBand(next.band + 1);
  }

  // The hazard check follows the tables.
  static Status Check(const TableLoad&) { return OkStatus(); }

  Status Fault(const Compute& step, const std::string& what) const {
    return Internal("kernel %d (operator %d) %s, in the box from row %d, column %d and channel %d", step.kernel.index,
                    plan_.kernel(step.kernel).source_op, what, step.box.begin.h, step.box.begin.w, step.box.begin.c);
  }

  // The hardware reads and writes side by side, so an operand must still be there when the result is, unless each
  // element is written exactly where it was read.
  Status CheckReads(const Compute& step, bool result_written) {
    const packing::Kernel& kernel = plan_.kernel(step.kernel);
    for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
      const packing::View& view = kernel.inputs[operand].view;
      if (kernel.inputs[operand].scalar || graph_.storage(view.storage).role == packing::Role::kConstant) continue;
      const auto meets = [&](const packing::View& output) {
        return plan_.buffer(output.storage).bytes().Meets(plan_.buffer(view.storage).bytes());
      };
      if (result_written && std::none_of(kernel.outputs.begin(), kernel.outputs.end(), meets)) continue;
      if (result_written && packing::IsPointwise(kernel, operand) &&
          plan_.buffer(view.storage).at.offset == plan_.buffer(kernel.output().storage).at.offset)
        continue;
      if (!UseBox(Use::kRead, view, packing::Footprint(kernel, operand, step.box).box, step.operands[operand],
                  packing::GoesRowByRow(graph_, kernel, view, operand == 0)))
        return Fault(step, safe::StrFormat("%s operand %d", result_written ? "overwrites" : "does not find", operand));
    }
    for (const BlobUse& use : {step.weights, step.scales}) {
      if (use.loaded && !UseBlob(Use::kRead, use.blob, *use.loaded)) return Fault(step, "does not find its weights");
    }
    return OkStatus();
  }

  Status Check(const Compute& step) {
    MARKEB_RETURN_IF_ERROR(CheckReads(step, /*result_written=*/false));
    const packing::Kernel& kernel = plan_.kernel(step.kernel);
    for (const packing::View& view : kernel.outputs) {
      const Box box =
          kernel.engine == packing::Engine::kNpu ? packing::StoredBox(kernel, step.box) : Box{{}, view.shape};
      if (!UseBox(Use::kWrite, view, box, step.result, packing::GoesRowByRow(graph_, kernel, view, /*windowed=*/false)))
        return Fault(step, "has no room for its result");
    }
    return CheckReads(step, /*result_written=*/true);
  }

  const Plan& plan_;
  const packing::PackedGraph& graph_;
  Ledger ledger_;
};

}  // namespace

Status VerifyPlan(const Plan& plan, const Context& context) { return PlanChecker(plan).Run(context); }

}  // namespace markeb::schedule
