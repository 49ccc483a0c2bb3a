// Input: a .tflite, .tosa, .npz or .pte file. A source is compiled and verified; the others are inspected and run.
#include <ctime>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "host.h"

namespace markeb::fuzz {
namespace {

constexpr int64_t kMaxBytesToRun = 1 << 16;
constexpr const char* kNpus[] = {"ethos-u55-32", "ethos-u55-128", "ethos-u65-512", "ethos-u85-128", "ethos-u85-1024"};
constexpr const char* kArtifacts[] = {"report.json", "report.html", "micro.h", "bare.c", "summary.csv", "debug.xml"};
constexpr const char* kTopics[] = {"report.json", "report.html", "commands.txt"};

// Beside the NPU and the goal.
constexpr std::pair<const char*, const char*> kOptions[] = {{"max-runs", "1"},
                                                            {"arena-cache-size", "1500"},
                                                            {"force-stripe-rows", "1"},
                                                            {"memory-mode", "Sram_Only"},
                                                            {"max-runs", "6"}};

// Large models are legal but slow. One that takes long without asking for a cancel is a time-out.
int32_t CancelWhenLate(void* deadline, const char*, double) {
  return std::clock() > *static_cast<std::clock_t*>(deadline);
}

// Of the inputs and then the outputs. Empty if they are too large to be worth the time.
std::optional<std::vector<std::vector<uint8_t>>> MakeTensors(const markeb_model* model, const markeb_model_info& info) {
  std::vector<std::vector<uint8_t>> tensors(info.input_count + info.output_count);
  for (size_t i = 0; i < tensors.size(); ++i) {
    markeb_tensor_info tensor = {sizeof tensor};
    if (!Succeeds(markeb_model_tensor(model, i, &tensor)) || tensor.size_bytes > kMaxBytesToRun) return std::nullopt;
    tensors[i].assign(tensor.size_bytes, 3);
  }
  return tensors;
}

void Run(const markeb_model* model, const markeb_model_info& info, const markeb_hooks& hooks) {
  auto made = MakeTensors(model, info);
  if (!made) return;
  std::vector<std::vector<uint8_t>>& tensors = *made;
  std::vector<markeb_bytes> inputs;
  std::vector<markeb_memory> outputs;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (i < info.input_count) {
      inputs.push_back({tensors[i].data(), tensors[i].size()});
    } else {
      outputs.push_back({tensors[i].data(), tensors[i].size()});
    }
  }
  if (const auto runner = Make(markeb_runner_free, markeb_runner_create, model, nullptr)) {
    Succeeds(markeb_runner_run(runner.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size(), &hooks));
  }
}

void Compile(const markeb_model* model, const markeb_model_info& info, size_t choice, const markeb_hooks& hooks) {
  const auto config = Make(markeb_config_free, markeb_config_create, kNpus[choice % std::size(kNpus)]);
  Succeeds(markeb_config_set(config.get(), "optimise", choice % 2 == 0 ? "Size" : "Performance"));
  Succeeds(markeb_config_set(config.get(), "max-runs", "1"));
  const auto& [key, value] = kOptions[choice / 60];
  Require(Succeeds(markeb_config_set(config.get(), key, value)), key);
  const auto program = Make(markeb_program_free, markeb_compile, model, config.get(), &hooks);
  if (!program) return;
  Make(markeb_blob_free, markeb_program_artifact, program.get(), kArtifacts[choice / 10 % std::size(kArtifacts)]);

  const char* name = info.format == MARKEB_FORMAT_TFLITE ? "model.tflite" : "model.npz";
  const auto file = Make(markeb_blob_free, markeb_program_artifact, program.get(), name);
  markeb_program_info sizes = {sizeof sizes};
  Succeeds(markeb_program_get_info(program.get(), &sizes));
  if (!file) return;
  markeb_model* loaded = nullptr;
  markeb_error* error = markeb_model_load(markeb_blob_data(file.get()), markeb_blob_size(file.get()), &loaded);
  Require(error == nullptr, std::string("markeb reads its own output: ") + markeb_error_message(error));
  const std::unique_ptr<markeb_model, void (*)(markeb_model*)> compiled(loaded, markeb_model_free);

  if (sizes.arena_bytes > kMaxBytesToRun || !MakeTensors(model, info)) return;
  int32_t verdict = MARKEB_VERDICT_UNCHECKED;
  const auto report = Make(markeb_blob_free, markeb_verify, model, loaded, config.get(), nullptr, 0, &hooks, &verdict);
  if (report) Require(verdict != MARKEB_VERDICT_WRONG, static_cast<const char*>(markeb_blob_data(report.get())));
}

}  // namespace
}  // namespace markeb::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace fuzz = markeb::fuzz;
  const auto model = fuzz::Make(markeb_model_free, markeb_model_load, data, size);
  if (!model) return 0;
  std::clock_t deadline = std::clock() + 2 * CLOCKS_PER_SEC;
  const markeb_hooks hooks = {.struct_size = sizeof hooks, .user_data = &deadline, .progress = fuzz::CancelWhenLate};
  markeb_model_info info = {sizeof info};
  fuzz::Succeeds(markeb_model_get_info(model.get(), &info));
  if (info.compiled == 0 && info.format != MARKEB_FORMAT_PTE) {
    // The file's last byte chooses the options.
    fuzz::Compile(model.get(), info, data[size - 1], hooks);
    return 0;
  }
  fuzz::Make(markeb_blob_free, markeb_inspect, model.get(), nullptr, fuzz::kTopics[size % std::size(fuzz::kTopics)],
             &hooks);
  fuzz::Run(model.get(), info, hooks);
  return 0;
}
