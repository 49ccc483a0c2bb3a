#include "selftest/inputs.h"

#include <algorithm>
#include <bitset>
#include <optional>

#include "run/verify/coverage.h"
#include "run/verify/inputs.h"

namespace markeb::selftest {
namespace {

// Each set costs flash. The second shows a stale result, and more fill a model's state.
constexpr int64_t kInputBytes = 16 * int64_t{1024};
constexpr int64_t kLeastSets = 2;
constexpr int64_t kMostSets = 4;
constexpr int64_t kMostSetsWithState = 16;

// Candidates beyond the sets that are wanted. There are more while runs are cheap, in verify's units of work.
constexpr int64_t kLeastSpares = 8;
constexpr int64_t kMostSpares = 256;
constexpr int64_t kCheapWork = 60'000'000;
constexpr int kRefusalsBeforeTaming = 8;

struct Candidate {
  std::vector<Bytes> inputs;
  int64_t output_values = 0;
  int64_t inner_values = 0;
};

int64_t SetCount(const model::Session& session) {
  int64_t bytes = 1;
  for (const model::Tensor& input : session.inputs()) bytes += input.ByteSize();
  return std::clamp(kInputBytes / bytes, kLeastSets, session.has_state() ? kMostSetsWithState : kMostSets);
}

int64_t DifferentBytes(const std::vector<Bytes>& outputs) {
  int64_t count = 0;
  for (const Bytes& output : outputs) {
    std::bitset<256> seen;
    for (const uint8_t byte : output) seen.set(byte);
    // The ends of an int8 and of a uint8 are where results saturate.
    for (const int end : {0x00, 0x7F, 0x80, 0xFF}) seen.reset(end);
    count += static_cast<int64_t>(seen.count());
  }
  return count;
}

class Trier {
 public:
  explicit Trier(model::Session& session) : session_(session), layers_(session.layers()), together_(layers_) {
    model::Probe probe;
    probe.on_overflow = [this](const model::Overflow& overflow) {
      refusal_ = Unsupported("%s overflows", overflow.op);
    };
    probe.on_result = [this](int subgraph, int step, int, ByteSpan result) { AddResult(subgraph, step, result); };
    session.Attach(std::move(probe));
  }
  Trier(const Trier&) = delete;

  StatusOr<Candidate> Try(run::InputSearch& search) {
    Candidate candidate = {search.Next()};
    alone_.emplace(layers_);
    refusal_ = OkStatus();
    const std::vector<ByteSpan> inputs(candidate.inputs.begin(), candidate.inputs.end());
    MARKEB_ASSIGN_OR_RETURN(const std::vector<Bytes> outputs, session_.Invoke(inputs, {}));
    MARKEB_RETURN_IF_ERROR(refusal_);
    candidate.output_values = DifferentBytes(outputs);
    candidate.inner_values = alone_->TakeGain().values;
    run::Coverage::Gain gain = together_.TakeGain();
    gain.range += static_cast<double>(candidate.output_values);
    search.Reward(gain);
    return candidate;
  }

  int64_t work() const { return work_; }

 private:
  void AddResult(int subgraph, int step, ByteSpan result) {
    const auto first = std::ranges::lower_bound(layers_, subgraph, {}, &model::Layer::subgraph) - layers_.begin();
    const int index = static_cast<int>(first) + step;
    work_ += std::ssize(result) + layers_[index].work;
    if (layers_[index].element_bytes == 0 || layers_[index].role == model::LayerRole::kMoves) return;
    together_.Add(index, result);
    alone_->Add(index, result);
  }

  model::Session& session_;
  const std::vector<model::Layer> layers_;
  run::Coverage together_;
  std::optional<run::Coverage> alone_;
  Status refusal_;
  int64_t work_ = 0;
};

// `best` has at most `count`, all different, and the best first.
void Keep(Candidate candidate, int64_t count, std::vector<Candidate>& best) {
  if (std::ranges::count(best, candidate.inputs, &Candidate::inputs) > 0) return;
  const auto place = std::ranges::find_if(best, [&](const Candidate& other) {
    return std::pair(other.output_values, other.inner_values) <
           std::pair(candidate.output_values, candidate.inner_values);
  });
  best.insert(place, std::move(candidate));
  if (std::ssize(best) > count) best.pop_back();
}

}  // namespace

StatusOr<std::vector<std::vector<Bytes>>> ChooseInputs(const model::Model& source, const model::RunOptions& options) {
  MARKEB_ASSIGN_OR_RETURN(const std::unique_ptr<model::Session> session, source.Open(options, {}));
  Trier trier(*session);
  run::InputSearch search(*session, /*seed=*/1);
  const int64_t count = SetCount(*session);
  std::vector<Candidate> best;
  Status refusal;
  for (int64_t taken = 0, refusals = 0; taken < count + (trier.work() < kCheapWork ? kMostSpares : kLeastSpares);) {
    StatusOr<Candidate> candidate = trier.Try(search);
    if (candidate.ok()) {
      Keep(*std::move(candidate), count, best);
      ++taken;
      continue;
    }
    refusal = candidate.status();
    if (!model::RefusesInputs(refusal)) return refusal;
    if (++refusals % kRefusalsBeforeTaming == 0 && !search.Tame() && refusals > 4 * taken) break;
  }
  if (best.empty()) return Unsupported("the source model cannot be run on made-up inputs: %s", MessageOf(refusal));
  std::vector<std::vector<Bytes>> sets;
  sets.reserve(best.size());
  for (Candidate& candidate : best) sets.push_back(std::move(candidate.inputs));
  return sets;
}

}  // namespace markeb::selftest
