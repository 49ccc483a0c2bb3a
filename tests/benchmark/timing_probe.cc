// Estimates a fixed set of streams again and again with other timing parameters, for calibrate.py.
//
//   timing_probe INI (NPU SYSTEM_CONFIG MEMORY_MODE PAYLOAD_FILE)...
//
// It prints each stream's cycles on one line for the nominal model, on another for the built-in calibration, and then
// on one for each line of parameters on its standard input.
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <optional>

#include "isa/payload.h"
#include "sim/estimator.h"
#include "target/config.h"

namespace markeb {
namespace {

struct Sample {
  target::Target target;
  Bytes stream;
};

template <typename Container>
Container ReadFile(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return Container(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
}

StatusOr<Sample> LoadSample(const target::ConfigFile& config, char** fields) {
  const target::Npu* npu = target::FindNpu(fields[0]);
  if (npu == nullptr) return InvalidArgument("there is no NPU %s", fields[0]);
  MARKEB_ASSIGN_OR_RETURN(const auto resolved, target::ResolveTarget(*npu, {&config, 1}, fields[1], fields[2]));
  const auto bytes = ReadFile<Bytes>(fields[3]);
  MARKEB_ASSIGN_OR_RETURN(const isa::Payload payload, isa::ParsePayload(bytes));
  return Sample{resolved.target, Bytes(payload.stream.begin(), payload.stream.end())};
}

Status PrintCycles(const std::vector<Sample>& samples, const std::optional<cost::Timing>& timing) {
  for (const auto& [target, stream] : samples) {
    MARKEB_ASSIGN_OR_RETURN(const auto estimate,
                            sim::EstimateStream(target, stream, timing.value_or(cost::CalibratedTiming(target.npu))));
    std::printf("%" PRId64 " ", estimate.cycles);
  }
  std::printf("\n");
  std::fflush(stdout);
  return OkStatus();
}

Status Probe(int argc, char** argv) {
  if (argc < 6) return InvalidArgument("usage: timing_probe INI (NPU SYSTEM_CONFIG MEMORY_MODE PAYLOAD_FILE)...");
  const target::ConfigFile config = {argv[1], ReadFile<std::string>(argv[1])};
  std::vector<Sample> samples;
  for (int i = 2; i + 3 < argc; i += 4) {
    MARKEB_ASSIGN_OR_RETURN(samples.emplace_back(), LoadSample(config, argv + i));
  }
  MARKEB_RETURN_IF_ERROR(PrintCycles(samples, cost::NominalTiming()));
  MARKEB_RETURN_IF_ERROR(PrintCycles(samples, std::nullopt));
  cost::Timing t;
  while (std::scanf("%lf %lf %lf", &t.overlap_loss, &t.command_queue_bytes, &t.weight_queue_bytes) == 3) {
    MARKEB_RETURN_IF_ERROR(PrintCycles(samples, t));
  }
  return OkStatus();
}

}  // namespace
}  // namespace markeb

int main(int argc, char** argv) {
  const markeb::Status status = markeb::Probe(argc, argv);
  if (!status.ok()) std::fprintf(stderr, "%s\n", markeb::MessageOf(status).c_str());
  return status.ok() ? 0 : 1;
}
