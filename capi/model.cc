#include "boundary.h"
#include "driver/inspect.h"
#include "driver/tensor_files.h"

namespace capi = markeb::capi;
namespace driver = markeb::driver;
using markeb::ByteSpan;
using markeb::StatusOr;

markeb_error* markeb_model_load(const void* data, size_t size, markeb_model** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_model*> {
    MARKEB_ASSIGN_OR_RETURN(const ByteSpan file, capi::BytesOf("data", data, size));
    MARKEB_ASSIGN_OR_RETURN(driver::Model model, driver::LoadModel(file));
    return new markeb_model{std::move(model)};
  });
}

markeb_error* markeb_model_signature(const markeb_model* model, const char* key, markeb_model** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_model*> {
    MARKEB_REQUIRE(model);
    MARKEB_REQUIRE(key);
    MARKEB_ASSIGN_OR_RETURN(driver::Model chosen, driver::WithSignature(model->model, key));
    return new markeb_model{std::move(chosen)};
  });
}

void markeb_model_free(markeb_model* model) { delete model; }

markeb_error* markeb_model_get_info(const markeb_model* model, markeb_model_info* out) {
  return capi::GuardFill(out, [&]() -> StatusOr<markeb_model_info> {
    MARKEB_REQUIRE(model);
    return markeb_model_info{.input_count = model->model.inputs.size(),
                             .output_count = model->model.outputs.size(),
                             .format = static_cast<int32_t>(model->model.format),
                             .compiled = model->model.compiled ? 1 : 0};
  });
}

markeb_error* markeb_model_tensor(const markeb_model* model, size_t index, markeb_tensor_info* out) {
  return capi::GuardFill(out, [&]() -> StatusOr<markeb_tensor_info> {
    MARKEB_REQUIRE(model);
    return capi::TensorInfo(model->model.inputs, model->model.outputs, index);
  });
}

markeb_error* markeb_model_convert_tensor(const markeb_model* model, size_t index, const void* data, size_t size,
                                          const char* format, markeb_blob** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_blob*> {
    MARKEB_REQUIRE(model);
    MARKEB_REQUIRE(format);
    MARKEB_RETURN_IF_ERROR(capi::CheckIndex("tensor", index, model->model.inputs.size() + model->model.outputs.size()));
    MARKEB_ASSIGN_OR_RETURN(const ByteSpan content, capi::BytesOf("data", data, size));
    return capi::NewBlob(driver::ConvertTensor(model->model, index, content, format));
  });
}

markeb_error* markeb_inspect(const markeb_model* model, const markeb_config* config, const char* topic,
                             const markeb_hooks* hooks, markeb_blob** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_blob*> {
    MARKEB_REQUIRE(model);
    MARKEB_REQUIRE(topic);
    const driver::Options options = capi::OptionsOf(config);
    MARKEB_ASSIGN_OR_RETURN(const markeb::Context context, capi::ContextOf(hooks, options.threads));
    return capi::NewBlob(driver::Inspect(model->model, options, topic, context));
  });
}
