#include "selftest/script.h"

#include <algorithm>

#include "run/verify/edges.h"
#include "selftest/inputs.h"
#include "sim/simulator.h"

namespace markeb::selftest {
namespace {

// Bytes between two pieces that cost less to store than another piece.
constexpr int64_t kPieceGap = 32;

// Does what the self-test will do on the board, in memory that starts as noise.
class Replay {
 public:
  Replay(const Forms& forms, ByteSpan constants, uint64_t seed) : seed_(seed) {
    regions_.constants = constants;
    for (int region = target::kArenaRegion; region < target::kRegionCount; ++region) {
      memory_[region].resize(forms.region_bytes[region]);
      sim::FillWithNoise(regions_.writable[region] = memory_[region], target::kRegionCount * seed + region);
    }
  }
  Replay(const Replay&) = delete;

  uint8_t At(int region, int64_t offset) const { return memory_[region][offset]; }

  StatusOr<std::vector<uint32_t>> Run(const target::Npu& npu, const Stream& stream, std::span<const Piece> pieces,
                                      sim::Simulator& simulator) {
    for (const Piece& piece : pieces) std::ranges::copy(piece.data, memory_[piece.region].begin() + piece.offset);
    std::vector<uint32_t> checksums;
    const auto on_finished = [&](int64_t offset) {
      if (checksums.size() < stream.steps.size() && stream.steps[checksums.size()].last_offset == offset)
        checksums.push_back(ChecksumOf(stream.steps[checksums.size()].results));
    };
    MARKEB_RETURN_IF_ERROR(
        simulator.Run(npu, stream.ordinary, regions_, {.seed = seed_, .on_finished = on_finished}).status());
    return checksums;
  }

 private:
  uint32_t ChecksumOf(const sim::Footprint& footprint) const {
    uint32_t checksum = kEmptyChecksum;
    for (const sim::Lattice& lattice : footprint) {
      sim::ForEachRun(lattice, [&](Range run) {
        checksum = Checksum(ByteSpan(memory_[lattice.region]).subspan(run.begin, run.size()), checksum);
      });
    }
    return checksum;
  }

  const uint64_t seed_;
  std::array<Bytes, target::kRegionCount> memory_;
  sim::Regions regions_;
};

// Follows the jobs of one inference. What two replays on different noise agree on is defined.
class JobRecorder {
 public:
  JobRecorder(const target::Npu& npu, Forms& forms, ByteSpan constants, sim::Simulator& simulator)
      : npu_(npu), forms_(forms), simulator_(simulator), first_(forms, constants, 1), second_(forms, constants, 2) {}

  Status Add(ByteSpan commands, const sim::Regions& found) {
    const auto is_it = [&](const Stream& stream) { return std::ranges::equal(stream.ordinary, commands); };
    const auto stream = std::ranges::find_if(forms_.streams, is_it);
    if (stream == forms_.streams.end()) return Internal("the compiled model runs a stream that its report lacks");
    Job job = {static_cast<int>(stream - forms_.streams.begin())};
    for (int region = target::kArenaRegion; region < target::kRegionCount; ++region)
      AddPieces(region, stream->needs[region], found.writable[region], job.pieces);
    MARKEB_ASSIGN_OR_RETURN(job.checksums, first_.Run(npu_, *stream, job.pieces, simulator_));
    MARKEB_ASSIGN_OR_RETURN(const std::vector<uint32_t> others, second_.Run(npu_, *stream, job.pieces, simulator_));
    for (size_t i = 0; i < others.size(); ++i) {
      if (others[i] != job.checksums[i]) stream->steps[i].results.clear();
    }
    jobs.push_back(std::move(job));
    return OkStatus();
  }

  std::vector<Job> jobs;

 private:
  void AddPieces(int region, std::span<const Range> needs, ByteSpan found, std::vector<Piece>& pieces) const {
    std::vector<Range> changed;
    for (const Range& need : needs) {
      for (int64_t at = need.begin; at < std::min<int64_t>(need.end, std::ssize(found)); ++at) {
        if (found[at] == first_.At(region, at) && found[at] == second_.At(region, at)) continue;
        if (changed.empty() || at > changed.back().end + kPieceGap) changed.push_back({at, at});
        changed.back().end = at + 1;
      }
    }
    for (const Range& range : changed)
      pieces.push_back({region, range.begin, Bytes(found.begin() + range.begin, found.begin() + range.end)});
  }

  const target::Npu& npu_;
  Forms& forms_;
  sim::Simulator& simulator_;
  Replay first_;
  Replay second_;
};

Status CheckAnswers(model::Session& source, const model::Session& compiled, const std::vector<Bytes>& inputs,
                    const std::vector<Bytes>& answers) {
  MARKEB_ASSIGN_OR_RETURN(const std::vector<Bytes> expected,
                          source.Invoke(std::vector<ByteSpan>(inputs.begin(), inputs.end()), {}));
  for (size_t i = 0; i < expected.size(); ++i) {
    if (run::ToSourceForm(source.outputs()[i], compiled.outputs()[i], answers[i]) == expected[i]) continue;
    return Internal("the compiled model's output '%s' is not its source's; markeb verify tells more",
                    source.outputs()[i].name);
  }
  return OkStatus();
}

}  // namespace

uint32_t Checksum(ByteSpan bytes, uint32_t so_far) {
  for (const uint8_t byte : bytes) so_far = (so_far ^ byte) * 0x01000193;
  return so_far;
}

StatusOr<Script> Record(const Subject& subject, Forms forms) {
  MARKEB_ASSIGN_OR_RETURN(const model::Program program, subject.compiled.ReadProgram());
  MARKEB_ASSIGN_OR_RETURN(const auto sets, ChooseInputs(subject.source, subject.options));
  MARKEB_ASSIGN_OR_RETURN(const std::unique_ptr<model::Session> source, subject.source.Open(subject.options, {}));
  MARKEB_ASSIGN_OR_RETURN(const std::unique_ptr<model::Session> compiled, subject.compiled.Open(subject.options, {}));
  sim::Simulator simulator;
  std::vector<Inference> inferences;
  for (const std::vector<Bytes>& set : sets) {
    JobRecorder recorder(*program.streams.front().payload.npu, forms, program.constants, simulator);
    Status recorded = program.resident ? recorder.Add(forms.streams.back().ordinary, {}) : OkStatus();
    model::Probe probe;
    probe.on_job = [&](ByteSpan commands, const sim::Regions& found) {
      recorded.Update(recorder.Add(commands, found));
    };
    compiled->Attach(std::move(probe));

    Inference& inference = inferences.emplace_back();
    for (size_t i = 0; i < set.size(); ++i)
      inference.inputs.push_back(run::ToCompiledForm(source->inputs()[i], compiled->inputs()[i], set[i]));
    const std::vector<ByteSpan> inputs(inference.inputs.begin(), inference.inputs.end());
    MARKEB_ASSIGN_OR_RETURN(inference.outputs, compiled->Invoke(inputs, {}));
    MARKEB_RETURN_IF_ERROR(recorded);
    if (subject.follows_source) MARKEB_RETURN_IF_ERROR(CheckAnswers(*source, *compiled, set, inference.outputs));
    inference.jobs = std::move(recorder.jobs);
  }
  if (!compiled->hazards().empty())
    return Unsupported("on its made-up inputs a chip may compute other values: %s", compiled->hazards().front().text);
  return Script{std::move(forms), std::move(inferences)};
}

}  // namespace markeb::selftest
