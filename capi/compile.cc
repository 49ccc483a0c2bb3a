#include "driver/compile.h"

#include "boundary.h"
#include "driver/artifacts.h"

namespace capi = markeb::capi;
namespace driver = markeb::driver;
namespace report = markeb::report;
using markeb::Status;
using markeb::StatusOr;

struct markeb_program {
  driver::Compiled compiled;
  std::unique_ptr<driver::Linked> linked;  // In its place.

  // Of the form that firmware without an interpreter runs.
  StatusOr<const report::Report*> Facts() const {
    if (linked) return markeb::InvalidArgument("linked models have only artifacts; report.json describes each");
    return &compiled.WithoutInterpreter();
  }
};

// The enumerators that cross the boundary by a cast.
static_assert(static_cast<int>(markeb::schedule::BufferKind::kInput) == MARKEB_BUFFER_INPUT);
static_assert(static_cast<int>(markeb::schedule::BufferKind::kOutput) == MARKEB_BUFFER_OUTPUT);
static_assert(static_cast<int>(markeb::schedule::BufferKind::kVariable) == MARKEB_BUFFER_VARIABLE);
static_assert(static_cast<int>(markeb::schedule::BufferKind::kFeatureMap) == MARKEB_BUFFER_FEATURE_MAP);
static_assert(static_cast<int>(markeb::schedule::BufferKind::kRing) == MARKEB_BUFFER_RING);
static_assert(static_cast<int>(markeb::schedule::BufferKind::kWeights) == MARKEB_BUFFER_WEIGHTS);
static_assert(static_cast<int>(markeb::Layout::kBricks) == MARKEB_LAYOUT_NHCWB16);
static_assert(static_cast<int>(markeb::Severity::kWarning) == MARKEB_LOG_WARNING);

markeb_error* markeb_compile(const markeb_model* model, const markeb_config* config, const markeb_hooks* hooks,
                             markeb_program** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_program*> {
    MARKEB_REQUIRE(model);
    MARKEB_REQUIRE(config);
    const driver::Options options = config->config.options();
    MARKEB_ASSIGN_OR_RETURN(const markeb::Context context, capi::ContextOf(hooks, options.threads));
    MARKEB_ASSIGN_OR_RETURN(driver::Compiled compiled, driver::Compile(model->entry.model, options, context));
    return new markeb_program{std::move(compiled)};
  });
}

markeb_error* markeb_link(const markeb_model* const* models, const markeb_config* const* configs, size_t count,
                          const markeb_config* config, const markeb_hooks* hooks, markeb_program** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_program*> {
    MARKEB_REQUIRE(models);
    MARKEB_REQUIRE(configs);
    MARKEB_REQUIRE(config);
    std::vector<driver::LinkPart> parts;
    for (size_t i = 0; i < count; ++i) {
      MARKEB_REQUIRE(models[i]);
      MARKEB_REQUIRE(configs[i]);
      parts.push_back({models[i]->entry.model.get(), configs[i]->config.options()});
    }
    const driver::Options options = config->config.options();
    MARKEB_ASSIGN_OR_RETURN(const markeb::Context context, capi::ContextOf(hooks, options.threads));
    MARKEB_ASSIGN_OR_RETURN(std::unique_ptr<driver::Linked> linked, driver::Link(parts, options, context));
    return new markeb_program{driver::Compiled(), std::move(linked)};
  });
}

void markeb_program_free(markeb_program* program) { delete program; }

markeb_error* markeb_program_get_info(const markeb_program* program, markeb_program_info* out) {
  return capi::GuardFill(out, [&]() -> StatusOr<markeb_program_info> {
    MARKEB_REQUIRE(program);
    MARKEB_ASSIGN_OR_RETURN(const report::Report* whole, program->Facts());
    const report::Report& facts = *whole;
    return markeb_program_info{.segment_count = facts.segments.size(),
                               .input_count = facts.inputs.size(),
                               .output_count = facts.outputs.size(),
                               .buffer_count = facts.plan->buffers.size(),
                               .npu_operator_count = static_cast<size_t>(facts.Count(report::Placement::kNpu)),
                               .cpu_operator_count = static_cast<size_t>(facts.Count(report::Placement::kCpu)),
                               .constant_bytes = facts.region_bytes[MARKEB_REGION_CONSTANTS],
                               .arena_bytes = facts.region_bytes[MARKEB_REGION_ARENA],
                               .fast_bytes = facts.region_bytes[MARKEB_REGION_FAST],
                               .input_region_bytes = facts.region_bytes[MARKEB_REGION_INPUTS],
                               .output_region_bytes = facts.region_bytes[MARKEB_REGION_OUTPUTS],
                               .band_bytes = facts.bands ? facts.bands->size_bytes : 0,
                               .resident_bytes = facts.resident ? facts.resident->size_bytes : 0,
                               .persistent_bytes = facts.region_bytes[MARKEB_REGION_PERSISTENT]};
  });
}

markeb_error* markeb_program_command_stream(const markeb_program* program, size_t segment, markeb_bytes* out) {
  return capi::Guard([&]() -> Status {
    MARKEB_REQUIRE(out);
    *out = {};
    MARKEB_REQUIRE(program);
    MARKEB_ASSIGN_OR_RETURN(const report::Report* facts, program->Facts());
    const std::vector<markeb::model::Stream> streams = facts->AllStreams();
    MARKEB_RETURN_IF_ERROR(capi::CheckIndex("segment", segment, streams.size()));
    *out = {streams[segment].bytes.data(), streams[segment].bytes.size()};
    return markeb::OkStatus();
  });
}

markeb_error* markeb_program_tensor(const markeb_program* program, size_t index, markeb_tensor_info* out) {
  return capi::GuardFill(out, [&]() -> StatusOr<markeb_tensor_info> {
    MARKEB_REQUIRE(program);
    MARKEB_ASSIGN_OR_RETURN(const report::Report* facts, program->Facts());
    return capi::TensorInfo(*facts, index);
  });
}

markeb_error* markeb_program_buffer(const markeb_program* program, size_t index, markeb_buffer_info* out) {
  return capi::GuardFill(out, [&]() -> StatusOr<markeb_buffer_info> {
    MARKEB_REQUIRE(program);
    MARKEB_ASSIGN_OR_RETURN(const report::Report* facts, program->Facts());
    const std::vector<report::Buffer>& buffers = facts->plan->buffers;
    MARKEB_RETURN_IF_ERROR(capi::CheckIndex("buffer", index, buffers.size()));
    const report::Buffer& buffer = buffers[index];
    return markeb_buffer_info{.name = buffer.name.c_str(),
                              .offset = buffer.offset,
                              .size_bytes = buffer.size_bytes,
                              .live_begin = buffer.live.begin,
                              .live_end = buffer.live.end,
                              .kind = static_cast<int32_t>(buffer.kind),
                              .layout = static_cast<int32_t>(buffer.layout),
                              .region = buffer.region,
                              .subgraph = buffer.subgraph};
  });
}

markeb_error* markeb_program_artifact(const markeb_program* program, const char* name, markeb_blob** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_blob*> {
    MARKEB_REQUIRE(program);
    MARKEB_REQUIRE(name);
    return capi::NewBlob(program->linked ? driver::MakeArtifact(*program->linked, name)
                                         : driver::MakeArtifact(program->compiled, name));
  });
}
