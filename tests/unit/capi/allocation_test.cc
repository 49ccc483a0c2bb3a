// Fails the library's allocations in turn. MARKEB_EVERY_ALLOCATION=1 tries them all, not a sample.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "catch.h"
#include "demo.h"
#include "failing_heap.h"
#include "markeb/markeb.hpp"

namespace markeb {
namespace {

// `call` uses the C API alone, frees what it made, and sets its argument to whether the result was right.
template <typename Call>
void FailAllocations(const std::vector<int64_t>& numbers, Call call) {
  for (size_t i = 0; i < numbers.size(); ++i) {
    bool right = false;
    const int64_t live = LiveAllocations();
    // Memory comes back at once, or stays exhausted.
    FailFrom(numbers[i], i % 2 == 0 ? 1 : INT32_MAX);
    markeb_error* error = call(right);
    FailFrom(0, 0);
    const int32_t code = markeb_error_code(error);
    markeb_error_free(error);
    const int64_t leaked = LiveAllocations() - live;

    CAPTURE(numbers[i], code);
    // Some algorithms do without a buffer that they cannot have.
    REQUIRE((code == MARKEB_ERROR_OUT_OF_MEMORY || (code == MARKEB_OK && right)));
    REQUIRE(leaked == 0);
  }
}

template <typename Call>
void FailEachAllocation(int64_t samples, Call call) {
  bool right = false;
  const int64_t first = MadeAllocations();
  markeb_error* error = call(right);
  const int64_t total = MadeAllocations() - first;
  INFO(markeb_error_message(error));
  REQUIRE((error == nullptr && right && total > 0));

  const int64_t step = std::getenv("MARKEB_EVERY_ALLOCATION") != nullptr ? 1 : 1 + total / samples;
  std::vector<int64_t> numbers;
  for (int64_t number = 0; number < total; number += step) numbers.push_back(number);
  FailAllocations(numbers, call);
}

// Frees the blob.
bool Holds(markeb_blob* owned, std::string_view expected) { return Blob(owned).view() == expected; }

TEST_CASE("loading and configuring survive a failed allocation") {
  const std::string file = DemoFile();
  FailEachAllocation(1000, [&](bool& right) {
    markeb_model* model = nullptr;
    markeb_error* error = markeb_model_load(file.data(), file.size(), &model);
    right = model != nullptr;
    markeb_model_free(model);
    return error;
  });
  FailEachAllocation(1000, [&](bool& right) {
    constexpr char kIni[] = "[Memory_Mode.Mine]\ninherit=Memory_Mode.Shared_Sram\narena_cache_size=64KB\n";
    markeb_config* config = nullptr;
    markeb_error* error = markeb_config_create("ethos-u65-256", &config);
    if (error == nullptr) error = markeb_config_set(config, "ignore-ops", "softmax, fully_connected");
    if (error == nullptr) error = markeb_config_add_file(config, "mine.ini", kIni, sizeof kIni - 1);
    right = error == nullptr;
    markeb_config_free(config);
    return error;
  });
}

TEST_CASE("reporting an error survives a failed allocation") {
  FailEachAllocation(1000, [&](bool& right) -> markeb_error* {
    markeb_model* model = nullptr;
    markeb_error* error = markeb_model_load("<html></html>", 13, &model);
    right = markeb_error_code(error) == MARKEB_ERROR_INVALID_MODEL;
    if (!right) return error;
    markeb_error_free(error);
    return nullptr;
  });
}

TEST_CASE("compiling survives a failed allocation") {
  const Model model(DemoFile());
  Config config(GENERATE("ethos-u55-128", "ethos-u85-256"));
  config.Set("optimise", "Size").Set("ignore-ops", "ADD");
  const Blob expected = Program(model, config).Artifact("model.tflite");
  FailEachAllocation(60, [&](bool& right) {
    markeb_program* program = nullptr;
    markeb_blob* blob = nullptr;
    markeb_error* error = markeb_compile(model.get(), config.get(), nullptr, &program);
    if (error == nullptr) error = markeb_program_artifact(program, "model.tflite", &blob);
    right = Holds(blob, expected.view());
    markeb_program_free(program);
    return error;
  });
}

TEST_CASE("every artifact but the JSON one survives a failed allocation") {
  const Program program = Program(Model(DemoFile()), Config());
  const char* name = GENERATE("model.npz", "constants.bin", "report.html", "summary.csv", "layers.csv", "debug.xml",
                              "commands.txt", "micro.h", "micro.cc", "bare.h", "bare.c", "bare_selftest.h");
  CAPTURE(name);
  const Blob expected = program.Artifact(name);
  FailEachAllocation(100, [&](bool& right) {
    markeb_blob* blob = nullptr;
    markeb_error* error = markeb_program_artifact(program.get(), name, &blob);
    right = Holds(blob, expected.view());
    return error;
  });
}

TEST_CASE("running and verifying survive a failed allocation") {
  const Model original(DemoFile());
  Config config;
  config.Set("max-runs", "6");
  const Model compiled(Program(original, config).Artifact(GENERATE("model.tflite", "model.npz")).view());
  const std::string pixels = DemoFile().substr(4096, 48 * 48);
  const std::string expected = Runner(original).Run({pixels})[0];

  FailEachAllocation(40, [&](bool& right) {
    char scores[4] = {};
    const markeb_bytes input = {pixels.data(), pixels.size()};
    const markeb_memory output = {scores, sizeof scores};
    markeb_runner* runner = nullptr;
    markeb_error* error = markeb_runner_create(compiled.get(), nullptr, &runner);
    if (error == nullptr) error = markeb_runner_run(runner, &input, 1, &output, 1, nullptr);
    right = std::memcmp(scores, expected.data(), sizeof scores) == 0;
    markeb_runner_free(runner);
    return error;
  });
  FailEachAllocation(40, [&](bool& right) {
    int32_t verdict = MARKEB_VERDICT_UNCHECKED;
    markeb_error* error =
        markeb_verify(original.get(), compiled.get(), config.get(), nullptr, 0, nullptr, &verdict, nullptr);
    right = verdict == MARKEB_VERDICT_EXACT;
    return error;
  });
}

// From the file's bytes to the verdict on what was made of them.
markeb_error* LoadCompileAndVerify(const std::string& file, const markeb_config* config, int32_t& verdict) {
  markeb_model* source = nullptr;
  markeb_program* program = nullptr;
  markeb_blob* blob = nullptr;
  markeb_model* compiled = nullptr;
  const char* name = file.compare(4, 4, "TOSA") == 0 ? "model.npz" : "model.tflite";
  markeb_error* error = markeb_model_load(file.data(), file.size(), &source);
  if (error == nullptr) error = markeb_compile(source, config, nullptr, &program);
  if (error == nullptr) error = markeb_program_artifact(program, name, &blob);
  if (error == nullptr) error = markeb_model_load(markeb_blob_data(blob), markeb_blob_size(blob), &compiled);
  if (error == nullptr) error = markeb_verify(source, compiled, config, nullptr, 0, nullptr, &verdict, nullptr);
  markeb_model_free(compiled);
  markeb_blob_free(blob);
  markeb_program_free(program);
  markeb_model_free(source);
  return error;
}

// A loop allocates in one place many times, so this tries each place once, and gets through many models.
TEST_CASE("each place that allocates for the models in MARKEB_MODELS survives a failure", "[.places]") {
  const char* folder = std::getenv("MARKEB_MODELS");
  REQUIRE(folder != nullptr);
  std::vector<std::pair<uintmax_t, std::filesystem::path>> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    const std::filesystem::path extension = entry.path().extension();
    if (extension == ".tflite" || extension == ".tosa") paths.emplace_back(entry.file_size(), entry.path());
  }
  std::sort(paths.begin(), paths.end());
  size_t places = 0;
  for (const auto& sized : paths) {
    std::ifstream stream(sized.second, std::ios::binary);
    const std::string file(std::istreambuf_iterator<char>(stream), {});
    for (const char* npu : {"ethos-u55-128", "ethos-u85-256"}) {
      CAPTURE(sized.second, npu);
      Config config(npu);
      config.Set("max-runs", "6").Set("optimise", npu[7] == '5' ? "Size" : "Performance");
      int32_t expected = MARKEB_VERDICT_WRONG;
      StartSurvey();
      markeb_error* error = LoadCompileAndVerify(file, config.get(), expected);
      const std::vector<int64_t> numbers = EndSurvey();
      const int32_t expected_code = markeb_error_code(error);
      markeb_error_free(error);
      places += numbers.size();
      FailAllocations(numbers, [&](bool& right) -> markeb_error* {
        int32_t verdict = MARKEB_VERDICT_WRONG;
        markeb_error* failure = LoadCompileAndVerify(file, config.get(), verdict);
        right = markeb_error_code(failure) == expected_code && verdict == expected;
        if (!right) return failure;
        markeb_error_free(failure);
        return nullptr;
      });
    }
  }
  WARN(places << " places in " << paths.size() << " models");
  CHECK(places > 0);
}

}  // namespace
}  // namespace markeb
