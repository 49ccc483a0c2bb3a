// markeb for C++17: handles that free themselves, and exceptions in place of error objects. It adds nothing to the
// ABI; markeb.h documents each call.
#ifndef MARKEB_MARKEB_HPP_
#define MARKEB_MARKEB_HPP_

#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "markeb/markeb.h"

namespace markeb {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  // As in markeb_error_info.
  struct Remedy {
    std::string cause;
    std::string option;
    int64_t given;
    int64_t needed;
  };

  Error(int32_t code, const std::string& message, Remedy remedy = {})
      : std::runtime_error(message), code_(code), remedy_(std::make_shared<const Remedy>(std::move(remedy))) {}
  int32_t code() const { return code_; }  // A MARKEB_ERROR_ value.
  const Remedy& remedy() const { return *remedy_; }

 private:
  int32_t code_;
  std::shared_ptr<const Remedy> remedy_;  // So that a copy cannot throw.
};

// An exception from a hook stops the call, and is thrown again from it.
struct Hooks {
  std::function<void(int32_t level, const char* message)> log;
  std::function<bool(const char* stage, double done)> progress;   // Returns true to cancel.
  std::function<bool(const markeb_operator_call&)> cpu_operator;  // Returns false to decline.
};

namespace detail {

template <auto kFree>
struct Deleter {
  template <typename T>
  void operator()(T* handle) const {
    kFree(handle);
  }
};

template <typename T, auto kFree>
using Handle = std::unique_ptr<T, Deleter<kFree>>;

inline void Check(markeb_error* result) {
  const Handle<markeb_error, markeb_error_free> error(result);
  if (!error) return;
  markeb_error_info info{sizeof info, "", "", 0, 0};
  markeb_error_free(markeb_error_get_info(result, &info));
  throw Error(markeb_error_code(result), markeb_error_message(result),
              {info.cause, info.option, info.given, info.needed});
}

// Calls function(arguments..., &result) for a handle.
template <typename T, typename Function, typename... Arguments>
T* Make(Function function, Arguments... arguments) {
  T* result = nullptr;
  Check(function(arguments..., &result));
  return result;
}

// The same for a sized struct.
template <typename T, typename Function, typename... Arguments>
T Query(Function function, Arguments... arguments) {
  T result{};
  result.struct_size = sizeof result;
  Check(function(arguments..., &result));
  return result;
}

// Presents Hooks to the library for one call, and keeps their exceptions out of it.
class Bridge {
 public:
  explicit Bridge(const Hooks& hooks) : hooks_(hooks) {}

  template <typename Function>
  void Call(Function function) {
    markeb_hooks raw{sizeof raw, this, Log, Progress, hooks_.cpu_operator ? CpuOperator : nullptr};
    markeb_error* error = function(&raw);
    if (!thrown_) return Check(error);
    markeb_error_free(error);
    std::rethrow_exception(thrown_);
  }

 private:
  // False if this or an earlier hook threw.
  template <typename Function>
  static bool Try(void* user_data, Function function) {
    Bridge& self = *static_cast<Bridge*>(user_data);
    try {
      return !self.thrown_ && function(self.hooks_);
    } catch (...) {
      self.thrown_ = std::current_exception();
      return false;
    }
  }

  static void Log(void* self, int32_t level, const char* message) {
    Try(self, [&](const Hooks& hooks) {
      if (hooks.log) hooks.log(level, message);
      return true;
    });
  }

  static int32_t Progress(void* self, const char* stage, double done) {
    return Try(self, [&](const Hooks& hooks) { return !hooks.progress || !hooks.progress(stage, done); }) ? 0 : 1;
  }

  static int32_t CpuOperator(void* self, const markeb_operator_call* call) {
    const bool done = Try(self, [&](const Hooks& hooks) { return hooks.cpu_operator(*call); });
    return done ? MARKEB_OPERATOR_DONE : MARKEB_OPERATOR_DECLINED;
  }

  const Hooks& hooks_;
  std::exception_ptr thrown_;
};

// Make, for the functions whose last arguments are the hooks and the result.
template <typename T, auto kFree, typename Function, typename... Arguments>
T* MakeWithHooks(const Hooks& hooks, Function function, Arguments... arguments) {
  Handle<T, kFree> owner;
  Bridge(hooks).Call([&](const markeb_hooks* raw) {
    T* result = nullptr;
    markeb_error* error = function(arguments..., raw, &result);
    owner.reset(result);
    return error;
  });
  return owner.release();
}

inline std::vector<markeb_bytes> Borrow(const std::vector<std::string>& tensors) {
  std::vector<markeb_bytes> views;
  for (const std::string& tensor : tensors) views.push_back({tensor.data(), tensor.size()});
  return views;
}

}  // namespace detail

class Blob {
 public:
  explicit Blob(markeb_blob* owned = nullptr) : handle_(owned) {}

  const void* data() const { return markeb_blob_data(handle_.get()); }
  size_t size() const { return markeb_blob_size(handle_.get()); }
  std::string_view view() const { return {static_cast<const char*>(data()), size()}; }

 private:
  detail::Handle<markeb_blob, markeb_blob_free> handle_;
};

inline Blob Describe(const char* topic) { return Blob(detail::Make<markeb_blob>(markeb_describe, topic)); }

class Config {
 public:
  explicit Config(const char* npu = nullptr) : handle_(detail::Make<markeb_config>(markeb_config_create, npu)) {}

  Config& Set(const std::string& key, const std::string& value) {
    detail::Check(markeb_config_set(handle_.get(), key.c_str(), value.c_str()));
    return *this;
  }
  Config& AddFile(const std::string& name, std::string_view content) {
    const char* data = content.empty() ? "" : content.data();
    detail::Check(markeb_config_add_file(handle_.get(), name.c_str(), data, content.size()));
    return *this;
  }
  Config& AddBuiltInFile(const std::string& name) {
    detail::Check(markeb_config_add_file(handle_.get(), name.c_str(), nullptr, 0));
    return *this;
  }
  Blob Describe(const char* topic) const {
    return Blob(detail::Make<markeb_blob>(markeb_config_describe, get(), topic));
  }
  const markeb_config* get() const { return handle_.get(); }

 private:
  detail::Handle<markeb_config, markeb_config_free> handle_;
};

class Model {
 public:
  Model(const void* data, size_t size) : handle_(detail::Make<markeb_model>(markeb_model_load, data, size)) {}
  explicit Model(std::string_view file) : Model(file.data(), file.size()) {}

  markeb_model_info info() const { return detail::Query<markeb_model_info>(markeb_model_get_info, get()); }
  markeb_tensor_info tensor(size_t index) const {
    return detail::Query<markeb_tensor_info>(markeb_model_tensor, get(), index);
  }
  // The same model, with that signature's inputs and outputs.
  Model Signature(const std::string& key) const {
    return Model(detail::Make<markeb_model>(markeb_model_signature, get(), key.c_str()));
  }
  // The same model, with that inner tensor as one more output.
  Model WithOutput(const std::string& name) const {
    return Model(detail::Make<markeb_model>(markeb_model_add_output, get(), name.c_str()));
  }
  Blob ConvertTensor(size_t index, std::string_view content, const char* format) const {
    return Blob(
        detail::Make<markeb_blob>(markeb_model_convert_tensor, get(), index, content.data(), content.size(), format));
  }
  Blob Inspect(const char* topic, const Config& config = Config(), const Hooks& hooks = {}) const {
    return Blob(
        detail::MakeWithHooks<markeb_blob, markeb_blob_free>(hooks, markeb_inspect, get(), config.get(), topic));
  }
  const markeb_model* get() const { return handle_.get(); }

 private:
  explicit Model(markeb_model* handle) : handle_(handle) {}

  detail::Handle<markeb_model, markeb_model_free> handle_;
};

class Program {
 public:
  // Compiles.
  Program(const Model& model, const Config& config, const Hooks& hooks = {})
      : handle_(detail::MakeWithHooks<markeb_program, markeb_program_free>(hooks, markeb_compile, model.get(),
                                                                           config.get())) {}
  // Links. There is one of `configs` for each model.
  Program(const std::vector<Model>& models, const std::vector<Config>& configs, const Config& config,
          const Hooks& hooks = {})
      : handle_(detail::MakeWithHooks<markeb_program, markeb_program_free>(hooks, markeb_link, Handles(models).data(),
                                                                           Handles(configs, models.size()).data(),
                                                                           models.size(), config.get())) {}

  markeb_program_info info() const { return detail::Query<markeb_program_info>(markeb_program_get_info, get()); }
  markeb_bytes command_stream(size_t segment) const {
    markeb_bytes stream{};
    detail::Check(markeb_program_command_stream(get(), segment, &stream));
    return stream;
  }
  markeb_tensor_info tensor(size_t index) const {
    return detail::Query<markeb_tensor_info>(markeb_program_tensor, get(), index);
  }
  markeb_buffer_info buffer(size_t index) const {
    return detail::Query<markeb_buffer_info>(markeb_program_buffer, get(), index);
  }
  Blob Artifact(const char* name) const {
    return Blob(detail::Make<markeb_blob>(markeb_program_artifact, get(), name));
  }
  const markeb_program* get() const { return handle_.get(); }

 private:
  // Missing ones are null, which the library refuses.
  template <typename T>
  static auto Handles(const std::vector<T>& objects, size_t count = 0) -> std::vector<decltype(objects[0].get())> {
    std::vector<decltype(objects[0].get())> handles(objects.size() + count + 1);
    for (size_t i = 0; i < objects.size(); ++i) handles[i] = objects[i].get();
    return handles;
  }

  detail::Handle<markeb_program, markeb_program_free> handle_;
};

// Tensors are strings of their dense bytes.
class Runner {
 public:
  explicit Runner(const Model& model, const Config& config = Config())
      : handle_(detail::Make<markeb_runner>(markeb_runner_create, model.get(), config.get())),
        output_count_(model.info().output_count) {}

  // Later runs go through that signature of `model`, which is the runner's own. Variables keep their values.
  void Select(const Model& model, const std::string& key) {
    const size_t output_count = model.Signature(key).info().output_count;
    detail::Check(markeb_runner_select(handle_.get(), key.c_str()));
    output_count_ = output_count;
  }

  std::vector<std::string> Run(const std::vector<std::string>& inputs, const Hooks& hooks = {}) {
    const std::vector<markeb_bytes> sources = detail::Borrow(inputs);
    detail::Bridge(hooks).Call([&](const markeb_hooks* raw) {
      return markeb_runner_run(handle_.get(), sources.data(), sources.size(), nullptr, 0, raw);
    });
    std::vector<std::string> outputs;
    outputs.reserve(output_count_);
    for (size_t i = 0; i < output_count_; ++i) outputs.emplace_back(Output(i, "raw").view());
    return outputs;
  }

  // Of the last run, as "raw", "npy" or "real".
  Blob Output(size_t index, const char* format) const {
    return Blob(detail::Make<markeb_blob>(markeb_runner_output, handle_.get(), index, format));
  }

 private:
  detail::Handle<markeb_runner, markeb_runner_free> handle_;
  size_t output_count_;
};

struct Outcome {
  int32_t verdict = MARKEB_VERDICT_UNCHECKED;
  Blob report;
};

// `inputs` holds any number of sets, one after another, each with a tensor for every input of `original`.
inline Outcome Verify(const Model& original, const Model& compiled, const Config& config = Config(),
                      const std::vector<std::string>& inputs = {}, const Hooks& hooks = {}) {
  const std::vector<markeb_bytes> sources = detail::Borrow(inputs);
  Outcome outcome;
  detail::Bridge(hooks).Call([&](const markeb_hooks* raw) {
    markeb_blob* report = nullptr;
    markeb_error* error = markeb_verify(original.get(), compiled.get(), config.get(), sources.data(), sources.size(),
                                        raw, &outcome.verdict, &report);
    outcome.report = Blob(report);
    return error;
  });
  return outcome;
}

inline void Simulate(markeb_bytes stream, const std::vector<markeb_memory>& regions, const Hooks& hooks = {}) {
  detail::Bridge(hooks).Call([&](const markeb_hooks* raw) {
    return markeb_simulate(stream.data, stream.size, regions.data(), regions.size(), raw);
  });
}

// An exception from one of these fails the access, and is thrown again from Device::Write.
struct DeviceHost {
  std::function<bool(uint64_t address, void* data, size_t size)> read;  // These two return whether they could.
  std::function<bool(uint64_t address, const void* data, size_t size)> write;
  std::function<void(bool level)> interrupt;
};

class Device {
 public:
  Device(const Config& config, DeviceHost host) : state_(new State{std::move(host), nullptr}) {
    const markeb_device_host raw{sizeof raw, state_.get(), ReadBus, WriteBus, Interrupt};
    handle_.reset(detail::Make<markeb_device>(markeb_device_create, config.get(), &raw));
  }

  uint32_t Read(uint32_t offset) const {
    uint32_t value = 0;
    detail::Check(markeb_device_read(handle_.get(), offset, &value));
    return value;
  }
  void Write(uint32_t offset, uint32_t value, const Hooks& hooks = {}) {
    state_->thrown = nullptr;
    detail::Bridge(hooks).Call(
        [&](const markeb_hooks* raw) { return markeb_device_write(handle_.get(), offset, value, raw); });
    if (state_->thrown) std::rethrow_exception(state_->thrown);
  }
  Blob Describe(const char* topic) const {
    return Blob(detail::Make<markeb_blob>(markeb_device_describe, handle_.get(), topic));
  }

 private:
  struct State {
    DeviceHost host;
    std::exception_ptr thrown;
  };

  // 0 if `function` returns true.
  template <typename Function>
  static int32_t Try(void* user_data, Function function) {
    State& state = *static_cast<State*>(user_data);
    try {
      return function(state.host) ? 0 : 1;
    } catch (...) {
      if (!state.thrown) state.thrown = std::current_exception();
      return 1;
    }
  }

  static int32_t ReadBus(void* state, uint64_t address, void* data, size_t size) {
    return Try(state, [&](const DeviceHost& host) { return host.read(address, data, size); });
  }
  static int32_t WriteBus(void* state, uint64_t address, const void* data, size_t size) {
    return Try(state, [&](const DeviceHost& host) { return host.write(address, data, size); });
  }
  static void Interrupt(void* state, int32_t level) {
    Try(state, [&](const DeviceHost& host) {
      if (host.interrupt) host.interrupt(level != 0);
      return true;
    });
  }

  std::unique_ptr<State> state_;
  detail::Handle<markeb_device, markeb_device_free> handle_;
};

}  // namespace v1
}  // namespace markeb

#endif  // MARKEB_MARKEB_HPP_
