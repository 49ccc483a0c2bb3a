#include "schedule/memo.h"

#include <atomic>
#include <thread>

#include "cost/cost.h"

namespace markeb::schedule {

// Spelt out, since Emscripten's std::optional has no three-way comparison. What differs most often comes first.
bool Memo::WorkloadLess::operator()(const cost::Workload& a, const cost::Workload& b) const {
  const auto first = [](const cost::Workload& w) { return std::tie(w.weight_bytes, w.ofm, w.ifm); };
  const auto rest = [](const cost::Workload& w) {
    return std::tie(w.function, w.weight_port, w.window, w.ifm2, w.resize_y, w.resize_x, w.order, w.wide_accumulator,
                    w.scales_operands, w.clamps, w.lookup, w.scale_bytes, w.weight_format, w.zero_weight_share,
                    w.block_depth, w.part_kernel_extra_bytes);
  };
  return first(a) != first(b) ? first(a) < first(b) : rest(a) < rest(b);
}

const weights::Statistics& Memo::StatisticsOf(const Filter& filter) {
  const auto [entry, is_new] = statistics_.try_emplace(&filter);
  if (is_new) entry->second = weights::Measure(filter);
  return entry->second;
}

const std::optional<target::Blocking>& Memo::BlockingOf(const cost::Workload& workload) {
  const auto [entry, is_new] = blockings_.try_emplace(workload);
  if (is_new) entry->second = cost::ChooseBlocking(target_, workload);
  return entry->second;
}

StatusOr<std::vector<Blob>> Memo::Encode(std::span<const BlobKey> keys, const Context& context) {
  std::vector<Blob> blobs;
  std::vector<size_t> missing;
  for (const BlobKey& key : keys) {
    if (!blobs.emplace_back(blobs_[key])) missing.push_back(blobs.size() - 1);
  }
  constexpr const char* kStage = "encode weights";
  // One large filter takes longer than a cancel may, so the encoder asks too. Only the caller's thread may use the
  // hook.
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> cancelled = false;
  Context latched = context;
  latched.progress = [&](const char* stage, double done) {
    if (!cancelled && std::this_thread::get_id() == caller) cancelled = !context.Progress(stage, done).ok();
    return !cancelled;
  };
  MARKEB_RETURN_IF_ERROR(ParallelFor(latched, kStage, std::ssize(missing), [&](int64_t job) {
    const auto& [filter, channels, traversal, parts] = keys[missing[job]];
    const double done = static_cast<double>(job) / static_cast<double>(missing.size());
    blobs[missing[job]] = std::make_shared<const weights::Encoded>(weights::Encode(
        target_.npu, *filter, channels, traversal, parts, [&] { return !latched.progress(kStage, done); }));
  }));
  MARKEB_RETURN_IF_ERROR(latched.Progress(kStage, 1));
  for (const size_t index : missing) {
    const auto& [filter, channels, traversal, parts] = keys[index];
    blobs_[keys[index]] = blobs[index];
    if (parts != weights::Parts::kScales)
      weights_encoded_ += channels.size() * filter->height * filter->width * filter->input_depth;
  }
  return blobs;
}

}  // namespace markeb::schedule
