#include "boundary.h"
#include "driver/formats.h"
#include "driver/inspect.h"
#include "run/tensor_files.h"

namespace capi = markeb::capi;
namespace driver = markeb::driver;
using markeb::ByteSpan;
using markeb::StatusOr;
using markeb::model::Entry;

markeb_error* markeb_model_load(const void* data, size_t size, markeb_model** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_model*> {
    MARKEB_ASSIGN_OR_RETURN(const ByteSpan file, capi::BytesOf("data", data, size));
    MARKEB_ASSIGN_OR_RETURN(Entry entry, driver::LoadModel(file));
    return new markeb_model{std::move(entry)};
  });
}

markeb_error* markeb_model_signature(const markeb_model* model, const char* key, markeb_model** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_model*> {
    MARKEB_REQUIRE(model);
    MARKEB_REQUIRE(key);
    MARKEB_ASSIGN_OR_RETURN(Entry chosen, model->entry.WithSignature(key));
    return new markeb_model{std::move(chosen)};
  });
}

markeb_error* markeb_model_add_output(const markeb_model* model, const char* name, markeb_model** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_model*> {
    MARKEB_REQUIRE(model);
    MARKEB_REQUIRE(name);
    MARKEB_ASSIGN_OR_RETURN(Entry longer, model->entry.WithOutput(name));
    return new markeb_model{std::move(longer)};
  });
}

void markeb_model_free(markeb_model* model) { delete model; }

markeb_error* markeb_model_get_info(const markeb_model* model, markeb_model_info* out) {
  return capi::GuardFill(out, [&]() -> StatusOr<markeb_model_info> {
    MARKEB_REQUIRE(model);
    return markeb_model_info{.input_count = model->entry.inputs.size(),
                             .output_count = model->entry.outputs.size(),
                             .format = driver::FormatNumber(*model->entry.model),
                             .compiled = model->entry.model->is_compiled ? 1 : 0,
                             .has_state = model->entry.model->has_state ? 1 : 0};
  });
}

markeb_error* markeb_model_tensor(const markeb_model* model, size_t index, markeb_tensor_info* out) {
  return capi::GuardFill(out, [&]() -> StatusOr<markeb_tensor_info> {
    MARKEB_REQUIRE(model);
    return capi::TensorInfo(model->entry, index);
  });
}

markeb_error* markeb_model_convert_tensor(const markeb_model* model, size_t index, const void* data, size_t size,
                                          const char* format, markeb_blob** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_blob*> {
    MARKEB_REQUIRE(model);
    MARKEB_REQUIRE(format);
    MARKEB_RETURN_IF_ERROR(capi::CheckIndex("tensor", index, model->entry.inputs.size() + model->entry.outputs.size()));
    MARKEB_ASSIGN_OR_RETURN(const ByteSpan content, capi::BytesOf("data", data, size));
    return capi::NewBlob(markeb::run::ConvertTensor(model->entry, index, content, format));
  });
}

markeb_error* markeb_inspect(const markeb_model* model, const markeb_config* config, const char* topic,
                             const markeb_hooks* hooks, markeb_blob** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_blob*> {
    MARKEB_REQUIRE(model);
    MARKEB_REQUIRE(topic);
    const driver::Options options = capi::OptionsOf(config);
    MARKEB_ASSIGN_OR_RETURN(const markeb::Context context, capi::ContextOf(hooks, options.threads));
    return capi::NewBlob(driver::Inspect(*model->entry.model, options, topic, context));
  });
}
