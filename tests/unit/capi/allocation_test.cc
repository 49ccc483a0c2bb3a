// Fails the library's allocations in turn. MARKEB_EVERY_ALLOCATION=1 tries them all, not a sample.
#include <cstdlib>
#include <cstring>
#include <new>

#include "catch.h"
#include "demo.h"
#include "markeb/markeb.hpp"

namespace {

// Only the thread that runs the test is counted.
struct Heap {
  int64_t made = 0;
  int64_t live = 0;
  int64_t fail_from = -1;  // Allocations [fail_from, fail_until) fail.
  int64_t fail_until = -1;
};

thread_local Heap heap;

void* TryAllocate(size_t size) {
  const int64_t number = heap.made++;
  if (number >= heap.fail_from && number < heap.fail_until) return nullptr;
  void* memory = std::malloc(size == 0 ? 1 : size);
  heap.live += memory != nullptr ? 1 : 0;
  return memory;
}

void* Allocate(size_t size) {
  void* memory = TryAllocate(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void Release(void* memory) {
  heap.live -= memory != nullptr ? 1 : 0;
  std::free(memory);
}

}  // namespace

void* operator new(size_t size) { return Allocate(size); }
void* operator new[](size_t size) { return Allocate(size); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return TryAllocate(size); }
void* operator new[](size_t size, const std::nothrow_t&) noexcept { return TryAllocate(size); }
void operator delete(void* memory) noexcept { Release(memory); }
void operator delete[](void* memory) noexcept { Release(memory); }
void operator delete(void* memory, size_t) noexcept { Release(memory); }
void operator delete[](void* memory, size_t) noexcept { Release(memory); }

namespace markeb {
namespace {

// `call` uses the C API alone, frees what it made, and sets its argument to whether the result was right.
template <typename Call>
void FailEachAllocation(int64_t samples, Call call) {
  bool right = false;
  const int64_t first = heap.made;
  markeb_error* error = call(right);
  const int64_t total = heap.made - first;
  INFO(markeb_error_message(error));
  REQUIRE((error == nullptr && right && total > 0));

  const int64_t step = std::getenv("MARKEB_EVERY_ALLOCATION") != nullptr ? 1 : 1 + total / samples;
  for (int64_t number = 0; number < total; number += step) {
    const int64_t live = heap.live;
    // Memory comes back at once, or stays exhausted.
    heap.fail_from = heap.made + number;
    heap.fail_until = number / step % 2 == 0 ? heap.fail_from + 1 : INT64_MAX;
    right = false;
    error = call(right);
    heap.fail_until = -1;
    const int32_t code = markeb_error_code(error);
    markeb_error_free(error);
    const int64_t leaked = heap.live - live;

    CAPTURE(number, total, code);
    // Some algorithms do without a buffer that they cannot have.
    REQUIRE((code == MARKEB_ERROR_OUT_OF_MEMORY || (code == MARKEB_OK && right)));
    REQUIRE(leaked == 0);
  }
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
  FailEachAllocation(150, [&](bool& right) {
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
                              "commands.txt", "micro.h", "micro.cc", "bare.h", "bare.c");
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
  config.Set("runs", "1");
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

}  // namespace
}  // namespace markeb
