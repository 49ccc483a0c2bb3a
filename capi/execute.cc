#include "boundary.h"
#include "report/verification.h"
#include "run/npu.h"
#include "run/runner.h"
#include "support/text.h"

namespace capi = markeb::capi;
namespace run = markeb::run;
using markeb::ByteSpan;
using markeb::Status;
using markeb::StatusOr;
using markeb::model::HostCall;
using markeb::model::HostCallback;

struct markeb_runner {
  std::unique_ptr<run::Runner> runner;
};

static_assert(static_cast<int>(run::Verdict::kDiffer) == MARKEB_VERDICT_WRONG);
static_assert(static_cast<int>(run::Verdict::kUnchecked) == MARKEB_VERDICT_UNCHECKED);

namespace {

// The caller's array of markeb_bytes or markeb_memory, as spans.
template <typename Byte, typename View>
StatusOr<std::vector<std::span<Byte>>> SpansOf(const char* what, const View* views, size_t count) {
  if (views == nullptr && count != 0) return markeb::InvalidArgument("%s is NULL", what);
  std::vector<std::span<Byte>> spans;
  for (size_t i = 0; i < count; ++i) {
    if (views[i].data == nullptr && views[i].size != 0) return markeb::InvalidArgument("%s[%d].data is NULL", what, i);
    spans.emplace_back(static_cast<Byte*>(views[i].data), views[i].size);
  }
  return spans;
}

Status CallHost(const markeb_hooks& hooks, const HostCall& request) {
  std::vector<markeb_bytes> inputs;
  std::vector<markeb_memory> outputs;
  for (ByteSpan input : request.inputs) inputs.push_back({input.data(), input.size()});
  for (std::span<uint8_t> output : request.outputs) outputs.push_back({output.data(), output.size()});
  const std::string kind = markeb::PrintableLines(request.name);
  const markeb_operator_call call = {
      sizeof call,          kind.c_str(),
      request.model.data(), request.model.size(),
      inputs.data(),        inputs.size(),
      outputs.data(),       outputs.size(),
      request.instance,     request.arguments.empty() ? nullptr : request.arguments.c_str()};
  if (hooks.cpu_operator(hooks.user_data, &call) == MARKEB_OPERATOR_DONE) return markeb::OkStatus();
  return markeb::Unsupported("the host declined %s", kind);
}

StatusOr<HostCallback> CallbackOf(const markeb_hooks* given) {
  MARKEB_ASSIGN_OR_RETURN(const markeb_hooks hooks, capi::ReadHooks(given));
  if (hooks.cpu_operator == nullptr) return HostCallback();
  return HostCallback([hooks](const HostCall& request) { return CallHost(hooks, request); });
}

}  // namespace

markeb_error* markeb_runner_create(const markeb_model* model, const markeb_config* config, markeb_runner** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_runner*> {
    MARKEB_REQUIRE(model);
    MARKEB_ASSIGN_OR_RETURN(auto runner, run::Runner::Create(model->entry, capi::OptionsOf(config).verify.run));
    return new markeb_runner{std::move(runner)};
  });
}

void markeb_runner_free(markeb_runner* runner) { delete runner; }

markeb_error* markeb_runner_select(markeb_runner* runner, const char* key) {
  return capi::Guard([&]() -> Status {
    MARKEB_REQUIRE(runner);
    MARKEB_REQUIRE(key);
    return runner->runner->Select(key);
  });
}

markeb_error* markeb_runner_run(markeb_runner* runner, const markeb_bytes* inputs, size_t input_count,
                                const markeb_memory* outputs, size_t output_count, const markeb_hooks* hooks) {
  return capi::Guard([&]() -> Status {
    MARKEB_REQUIRE(runner);
    const bool fills = outputs != nullptr || output_count != 0;
    MARKEB_RETURN_IF_ERROR(
        runner->runner->CheckCounts(input_count, fills ? std::optional(output_count) : std::nullopt));
    MARKEB_ASSIGN_OR_RETURN(const auto sources, SpansOf<const uint8_t>("inputs", inputs, input_count));
    MARKEB_ASSIGN_OR_RETURN(const auto targets, SpansOf<uint8_t>("outputs", outputs, output_count));
    MARKEB_ASSIGN_OR_RETURN(const markeb::Context context, capi::ContextOf(hooks, 1));
    MARKEB_ASSIGN_OR_RETURN(HostCallback callback, CallbackOf(hooks));
    return runner->runner->Run(sources, fills ? std::optional(std::span(targets)) : std::nullopt, std::move(callback),
                               context);
  });
}

markeb_error* markeb_runner_output(const markeb_runner* runner, size_t index, const char* format, markeb_blob** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_blob*> {
    MARKEB_REQUIRE(runner);
    MARKEB_REQUIRE(format);
    return capi::NewBlob(runner->runner->Output(index, format));
  });
}

markeb_error* markeb_verify(const markeb_model* original, const markeb_model* compiled, const markeb_config* config,
                            const markeb_bytes* inputs, size_t input_count, const markeb_hooks* hooks, int32_t* verdict,
                            markeb_blob** report) {
  if (verdict != nullptr) *verdict = MARKEB_VERDICT_UNCHECKED;
  if (report != nullptr) *report = nullptr;
  return capi::Guard([&]() -> Status {
    MARKEB_REQUIRE(original);
    MARKEB_REQUIRE(compiled);
    MARKEB_REQUIRE(verdict);
    const size_t set_size = original->entry.inputs.size();
    if (input_count != 0 && (set_size == 0 || input_count % set_size != 0)) {
      return markeb::InvalidArgument("input_count is %d; the model has %d, so give whole sets of those", input_count,
                                     set_size);
    }
    markeb::driver::Options options = capi::OptionsOf(config);
    MARKEB_ASSIGN_OR_RETURN(const auto sources, SpansOf<const uint8_t>("inputs", inputs, input_count));
    MARKEB_ASSIGN_OR_RETURN(const markeb::Context context, capi::ContextOf(hooks, options.threads));
    MARKEB_ASSIGN_OR_RETURN(options.verify.run.host_callback, CallbackOf(hooks));
    MARKEB_ASSIGN_OR_RETURN(const run::Verification result,
                            run::Verify(original->entry, *compiled->entry.model, sources, options.verify, context));
    if (report != nullptr) {
      MARKEB_ASSIGN_OR_RETURN(*report, capi::NewBlob(markeb::report::ToJson(result)));
    }
    *verdict = static_cast<int32_t>(result.verdict);
    return markeb::OkStatus();
  });
}

markeb_error* markeb_simulate(const void* stream, size_t size, const markeb_memory* regions, size_t region_count,
                              const markeb_hooks* hooks) {
  return capi::Guard([&]() -> Status {
    MARKEB_REQUIRE(stream);
    if (region_count > markeb::target::kRegionCount) {
      return markeb::InvalidArgument("region_count is %d; the NPU has 8 regions", region_count);
    }
    MARKEB_ASSIGN_OR_RETURN(const auto memory, SpansOf<uint8_t>("regions", regions, region_count));
    MARKEB_ASSIGN_OR_RETURN(const markeb::Context context, capi::ContextOf(hooks, 1));
    return run::SimulatePayload({static_cast<const uint8_t*>(stream), size}, memory, context);
  });
}
