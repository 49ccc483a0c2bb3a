// The promises at the top of markeb.h.
#include <atomic>
#include <cstring>
#include <thread>

#include "catch.h"
#include "demo.h"
#include "markeb/markeb.hpp"

namespace markeb {
namespace {

int32_t CodeOf(markeb_error* error) {
  const int32_t code = markeb_error_code(error);
  if (error != nullptr) CHECK(std::strlen(markeb_error_message(error)) > 0);
  markeb_error_free(error);
  return code;
}

std::string CompiledFile(const Model& model, const Config& config, const Hooks& hooks = {}) {
  return std::string(Program(model, config, hooks).Artifact("model.tflite").view());
}

// Any pointer that is not NULL, to see that a failure resets it.
template <typename T>
T* Stale() {
  static int somewhere;
  return reinterpret_cast<T*>(&somewhere);
}

TEST_CASE("a null or out-of-range argument is an error") {
  const Model model(DemoFile());
  const Config config;
  const Program program(model, config);
  const markeb_model* m = model.get();
  const markeb_config* c = config.get();
  const markeb_program* p = program.get();
  markeb_config* mutable_config = nullptr;
  markeb_runner* runner = nullptr;
  REQUIRE(CodeOf(markeb_config_create(nullptr, &mutable_config)) == MARKEB_OK);
  REQUIRE(CodeOf(markeb_runner_create(m, nullptr, &runner)) == MARKEB_OK);

  markeb_blob* blob = Stale<markeb_blob>();
  markeb_model* new_model = Stale<markeb_model>();
  markeb_program* new_program = Stale<markeb_program>();
  markeb_runner* new_runner = Stale<markeb_runner>();
  markeb_device* new_device = Stale<markeb_device>();
  const markeb_device_host deaf_host{sizeof deaf_host};
  uint32_t word = 0;
  markeb_model_info model_info{sizeof model_info};
  markeb_program_info program_info{sizeof program_info};
  markeb_tensor_info tensor{sizeof tensor};
  markeb_tensor_info unsized{};
  markeb_buffer_info buffer{sizeof buffer};
  const markeb_hooks unsized_hooks{};
  markeb_bytes stream{};
  int32_t verdict = MARKEB_VERDICT_EXACT;
  std::string pixels(48 * 48, '\0');
  const markeb_bytes input = {pixels.data(), pixels.size()};
  const markeb_bytes short_input = {pixels.data(), 1};
  const markeb_bytes null_input = {nullptr, pixels.size()};
  const markeb_memory output = {pixels.data(), 4};
  const markeb_memory long_output = {pixels.data(), 5};

  markeb_error* errors[] = {
      markeb_describe(nullptr, &blob),
      markeb_describe("options.json", nullptr),
      markeb_describe("nothing", &blob),
      markeb_model_load(nullptr, 8, &new_model),
      markeb_model_load("x", 1, nullptr),
      markeb_model_get_info(nullptr, &model_info),
      markeb_model_get_info(m, nullptr),
      markeb_model_tensor(nullptr, 0, &tensor),
      markeb_model_tensor(m, 2, &tensor),
      markeb_model_tensor(m, SIZE_MAX, &tensor),
      markeb_model_tensor(m, 0, &unsized),
      markeb_model_convert_tensor(nullptr, 1, "abcd", 4, "raw", &blob),
      markeb_model_convert_tensor(m, 2, "abcd", 4, "raw", &blob),
      markeb_model_convert_tensor(m, 1, nullptr, 4, "raw", &blob),
      markeb_model_convert_tensor(m, 1, "abcd", 3, "raw", &blob),
      markeb_model_convert_tensor(m, 1, "abcd", 4, nullptr, &blob),
      markeb_model_convert_tensor(m, 1, "abcd", 4, "png", &blob),
      markeb_config_create(nullptr, nullptr),
      markeb_config_set(nullptr, "optimise", "Size"),
      markeb_config_set(mutable_config, nullptr, "Size"),
      markeb_config_set(mutable_config, "optimise", nullptr),
      markeb_config_add_file(nullptr, "a.ini", "", 0),
      markeb_config_add_file(mutable_config, nullptr, "", 0),
      markeb_config_describe(nullptr, "target.json", &blob),
      markeb_config_describe(c, nullptr, &blob),
      markeb_config_describe(c, "nothing", &blob),
      markeb_compile(nullptr, c, nullptr, &new_program),
      markeb_compile(m, nullptr, nullptr, &new_program),
      markeb_compile(m, c, &unsized_hooks, &new_program),
      markeb_compile(m, c, nullptr, nullptr),
      markeb_link(nullptr, &c, 1, c, nullptr, &new_program),
      markeb_link(&m, nullptr, 1, c, nullptr, &new_program),
      markeb_link(&m, &c, 0, c, nullptr, &new_program),
      markeb_link(&m, &c, 1, nullptr, nullptr, &new_program),
      markeb_device_create(nullptr, &deaf_host, &new_device),
      markeb_device_create(c, nullptr, &new_device),
      markeb_device_create(c, &deaf_host, &new_device),
      markeb_device_read(nullptr, 0, &word),
      markeb_device_write(nullptr, 0, 0, nullptr),
      markeb_device_describe(nullptr, "job.json", &blob),
      markeb_program_get_info(nullptr, &program_info),
      markeb_program_get_info(p, nullptr),
      markeb_program_command_stream(nullptr, 0, &stream),
      markeb_program_command_stream(p, 1, &stream),
      markeb_program_command_stream(p, 0, nullptr),
      markeb_program_tensor(nullptr, 0, &tensor),
      markeb_program_tensor(p, 2, &tensor),
      markeb_program_buffer(nullptr, 0, &buffer),
      markeb_program_buffer(p, program.info().buffer_count, &buffer),
      markeb_program_artifact(nullptr, "model.tflite", &blob),
      markeb_program_artifact(p, nullptr, &blob),
      markeb_program_artifact(p, "nothing", &blob),
      markeb_inspect(nullptr, c, "report.json", nullptr, &blob),
      markeb_inspect(m, c, nullptr, nullptr, &blob),
      markeb_inspect(m, c, "nothing", nullptr, &blob),
      markeb_runner_create(nullptr, c, &new_runner),
      markeb_model_signature(nullptr, "key", &new_model),
      markeb_model_signature(m, nullptr, &new_model),
      markeb_model_signature(m, "no such key", &new_model),
      markeb_runner_select(nullptr, "key"),
      markeb_runner_select(runner, nullptr),
      markeb_runner_select(runner, "no such key"),
      markeb_runner_output(nullptr, 0, "raw", &blob),
      markeb_runner_output(runner, 0, nullptr, &blob),
      markeb_runner_output(runner, 0, "raw", &blob),
      markeb_runner_run(nullptr, &input, 1, &output, 1, nullptr),
      markeb_runner_run(runner, nullptr, 1, &output, 1, nullptr),
      markeb_runner_run(runner, &input, SIZE_MAX, &output, 1, nullptr),
      markeb_runner_run(runner, &input, 1, nullptr, 1, nullptr),
      markeb_runner_run(runner, &short_input, 1, &output, 1, nullptr),
      markeb_runner_run(runner, &null_input, 1, &output, 1, nullptr),
      markeb_runner_run(runner, &input, 1, &long_output, 1, nullptr),
      markeb_verify(nullptr, m, c, nullptr, 0, nullptr, &verdict, &blob),
      markeb_verify(m, nullptr, c, nullptr, 0, nullptr, &verdict, &blob),
      markeb_verify(m, m, c, nullptr, 0, nullptr, nullptr, &blob),
      markeb_verify(m, m, c, nullptr, 1, nullptr, &verdict, &blob),
      markeb_verify(m, m, c, &short_input, 1, nullptr, &verdict, &blob),
      markeb_simulate(nullptr, 32, &output, 1, nullptr),
      markeb_simulate("COP1", 4, nullptr, 1, nullptr),
      markeb_simulate("COP1", 4, &output, 9, nullptr),
  };
  for (size_t i = 0; i < std::size(errors); ++i) {
    CAPTURE(i);
    CHECK(CodeOf(errors[i]) == MARKEB_ERROR_INVALID_ARGUMENT);
  }
  CHECK((blob == nullptr && new_model == nullptr && new_program == nullptr && new_runner == nullptr));
  CHECK(new_device == nullptr);
  CHECK(verdict == MARKEB_VERDICT_UNCHECKED);

  markeb_runner_free(runner);
  markeb_config_free(mutable_config);
}

TEST_CASE("null is harmless where nothing can fail") {
  markeb_error_free(nullptr);
  markeb_blob_free(nullptr);
  markeb_model_free(nullptr);
  markeb_config_free(nullptr);
  markeb_program_free(nullptr);
  markeb_device_free(nullptr);
  markeb_runner_free(nullptr);
  CHECK(markeb_error_code(nullptr) == MARKEB_OK);
  CHECK(std::string(markeb_error_message(nullptr)).empty());
  CHECK(markeb_blob_data(nullptr) == nullptr);
  CHECK(markeb_blob_size(nullptr) == 0);
}

TEST_CASE("a sized struct is filled as far as both sides know it") {
  const Model model(DemoFile());
  struct Future {
    markeb_tensor_info known;
    char added[24];
  };
  const size_t size = GENERATE(offsetof(markeb_tensor_info, size_bytes), sizeof(markeb_tensor_info), sizeof(Future));
  Future info;
  std::memset(&info, 0x5A, sizeof info);
  info.known.struct_size = size;

  REQUIRE(CodeOf(markeb_model_tensor(model.get(), 0, &info.known)) == MARKEB_OK);

  CHECK(info.known.struct_size == size);
  CHECK(info.known.rank == 4);
  if (size >= sizeof info.known) CHECK(info.known.type == MARKEB_TYPE_INT8);
  const size_t written = std::min(size, sizeof info.known);
  CHECK(std::string(reinterpret_cast<const char*>(&info) + written, sizeof info - written) ==
        std::string(sizeof info - written, 0x5A));
}

TEST_CASE("hooks past an older caller's struct are not called, and a newer caller's are ignored") {
  const Model model(DemoFile());
  const Config config;
  struct Future {
    markeb_hooks known;
    void* added;
  };
  Future hooks = {{0, nullptr, nullptr, [](void*, const char*, double) { return int32_t{1}; }}, Stale<void>()};
  markeb_program* program = nullptr;

  hooks.known.struct_size = sizeof hooks;
  CHECK(CodeOf(markeb_compile(model.get(), config.get(), &hooks.known, &program)) == MARKEB_ERROR_CANCELLED);
  hooks.known.struct_size = offsetof(markeb_hooks, progress);
  CHECK(CodeOf(markeb_compile(model.get(), config.get(), &hooks.known, &program)) == MARKEB_OK);
  markeb_program_free(program);
}

TEST_CASE("a program, a runner and a blob outlive what they were made from") {
  const Program program = Program(Model(DemoFile()), Config("ethos-u55-128"));
  const Blob file = Program(Model(DemoFile()), Config("ethos-u55-128")).Artifact("model.tflite");
  Runner compiled{Model(file.view())};
  Runner source{Model(DemoFile())};

  CHECK(program.Artifact("model.tflite").view() == file.view());
  CHECK(reinterpret_cast<uintptr_t>(file.data()) % 16 == 0);
  CHECK(static_cast<const char*>(file.data())[file.size()] == '\0');
  const std::vector<std::string> inputs = {DemoFile().substr(4096, 48 * 48)};
  CHECK(compiled.Run(inputs) == source.Run(inputs));
}

TEST_CASE("a failed set leaves the config as it was, and an empty value restores the default") {
  const Model model(DemoFile());
  Config config;
  const std::string fast = CompiledFile(model, config);
  const std::string small = CompiledFile(model, config.Set("optimise", "size"));
  REQUIRE(small != fast);

  CHECK_THROWS_AS(config.Set("optimise", "Speed"), Error);
  CHECK_THROWS_AS(config.AddFile("bad.ini", "[System_Config.A]\ncore_clok=1\n"), Error);
  CHECK(CompiledFile(model, config) == small);
  CHECK(CompiledFile(model, config.Set("optimise", "")) == fast);
}

TEST_CASE("a compile can be cancelled at each report of progress") {
  const Model model(DemoFile());
  const Config config;
  int reports = 0;
  int cancel_at = -1;
  Hooks hooks;
  hooks.progress = [&](const char*, double) { return reports++ == cancel_at; };
  CompiledFile(model, config, hooks);
  const int total = reports;
  REQUIRE(total > 10);

  for (cancel_at = 0; cancel_at < total; cancel_at += 1 + total / 60) {
    CAPTURE(cancel_at);
    reports = 0;
    int32_t code = MARKEB_OK;
    try {
      CompiledFile(model, config, hooks);
    } catch (const Error& error) {
      code = error.code();
    }
    CHECK(code == MARKEB_ERROR_CANCELLED);
  }
}

TEST_CASE("the wrapper carries a hook's exception around the library") {
  Hooks hooks;
  hooks.progress = [](const char*, double) -> bool { throw std::domain_error("from the hook"); };
  CHECK_THROWS_AS(CompiledFile(Model(DemoFile()), Config(), hooks), std::domain_error);
}

TEST_CASE("threads that share a model, a config and a program get the same bytes", "[threads]") {
  const Model model(DemoFile());
  Config config(GENERATE("ethos-u65-512", "ethos-u85-256"));
  const Program shared(model, config);
  const std::string expected(shared.Artifact("model.tflite").view());
  const std::string report(shared.Artifact("report.json").view());
  config.Set("threads", "3").Set("max-runs", "6");

  std::atomic<int> agreements = 0;
  std::atomic<int> hooks_elsewhere = 0;
  std::vector<std::thread> threads;
  for (int i = 0; i < 6; ++i) {
    threads.emplace_back([&] {
      Hooks hooks;
      hooks.progress = [&, caller = std::this_thread::get_id()](const char*, double) {
        hooks_elsewhere += std::this_thread::get_id() != caller ? 1 : 0;
        return false;
      };
      const std::string file = CompiledFile(model, config, hooks);
      agreements += file == expected && shared.Artifact("report.json").view() == report &&
                    Verify(model, Model(file), config).verdict == MARKEB_VERDICT_EXACT;
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(agreements == 6);
  CHECK(hooks_elsewhere == 0);
}

}  // namespace
}  // namespace markeb
