#include "boundary.h"

#include "support/text.h"

#define MARKEB_QUOTE(major, minor, patch) #major "." #minor "." #patch
#define MARKEB_VERSION_TEXT(major, minor, patch) MARKEB_QUOTE(major, minor, patch)

struct markeb_error {
  int32_t code;
  const char* message;  // It follows the struct in the same allocation, as do the texts of `info`.
  markeb_error_info info;
};

// The data follows it in the same allocation, from the next multiple of 16.
struct markeb_blob {
  size_t size;
  const uint8_t* data;
};

namespace markeb::capi {
namespace {

// Reporting that memory has run out must need none. Nothing writes to this.
constexpr markeb_error kOutOfMemory = {MARKEB_ERROR_OUT_OF_MEMORY, "out of memory", {0, "out of memory", ""}};

int32_t CodeOf(absl::StatusCode code) {
  switch (code) {
    case error::kInvalidArgument:
      return MARKEB_ERROR_INVALID_ARGUMENT;
    case error::kInvalidModel:
      return MARKEB_ERROR_INVALID_MODEL;
    case error::kInvalidConfig:
      return MARKEB_ERROR_INVALID_CONFIG;
    case error::kUnsupported:
      return MARKEB_ERROR_UNSUPPORTED;
    case error::kOverBudget:
      return MARKEB_ERROR_OVER_BUDGET;
    case error::kLimitExceeded:
      return MARKEB_ERROR_LIMIT_EXCEEDED;
    case error::kCancelled:
      return MARKEB_ERROR_CANCELLED;
    default:
      return MARKEB_ERROR_INTERNAL;
  }
}

template <typename MakeStatus>
markeb_error* NewError(MakeStatus make_status) noexcept {
  try {
    const Status status = make_status();
    const Remedy remedy = RemedyOf(status).value_or(Remedy{.cause = MessageOf(status)});
    const std::string message = PrintableLines(MessageOf(status)) + '\0';
    const std::string cause = PrintableLines(remedy.cause) + '\0';
    const std::string texts = message + cause + remedy.option;
    char* memory = static_cast<char*>(::operator new(sizeof(markeb_error) + texts.size() + 1));
    char* text = memory + sizeof(markeb_error);
    std::memcpy(text, texts.c_str(), texts.size() + 1);
    return new (memory)
        markeb_error{CodeOf(status.code()),
                     text,
                     {0, text + message.size(), text + message.size() + cause.size(), remedy.given, remedy.needed}};
  } catch (const std::exception&) {
    return OutOfMemory();
  }
}

int32_t TypeCode(TensorType type) {
  using enum TensorType;
  // In the order of the MARKEB_TYPE_ values, from 1.
  constexpr TensorType kTypes[] = {kInt8,  kUint8,   kInt16,   kUint16,  kInt32, kUint32,
                                   kInt64, kFloat16, kFloat32, kFloat64, kBool};
  const auto* found = std::find(std::begin(kTypes), std::end(kTypes), type);
  return found == std::end(kTypes) ? MARKEB_TYPE_OTHER : static_cast<int32_t>(found - kTypes) + 1;
}

}  // namespace

markeb_error* OutOfMemory() noexcept { return const_cast<markeb_error*>(&kOutOfMemory); }

markeb_error* ErrorOf(const Status& status) noexcept {
  return status.ok() ? nullptr : NewError([&] { return status; });
}

markeb_error* ErrorOf(const std::exception& exception) noexcept {
  return NewError([&] { return Internal("unexpected exception: %s", exception.what()); });
}

Status CheckIndex(const char* what, size_t index, size_t count) {
  return index < count ? OkStatus() : InvalidArgument("there is no %s %d; the count is %d", what, index, count);
}

StatusOr<ByteSpan> BytesOf(const char* what, const void* data, size_t size) {
  if (data == nullptr && size != 0) return InvalidArgument("%s is NULL", what);
  return ByteSpan(static_cast<const uint8_t*>(data), size);
}

markeb_blob* NewBlob(ByteSpan bytes) {
  constexpr size_t kAlignment = 16;
  size_t room = bytes.size() + 1 + kAlignment;
  char* memory = static_cast<char*>(::operator new(sizeof(markeb_blob) + room));
  void* start = memory + sizeof(markeb_blob);
  auto* data = static_cast<uint8_t*>(std::align(kAlignment, bytes.size() + 1, start, room));
  *std::copy(bytes.begin(), bytes.end(), data) = 0;
  return new (memory) markeb_blob{bytes.size(), data};
}

StatusOr<markeb_blob*> NewBlob(const StatusOr<std::string>& text) {
  if (!text.ok()) return text.status();
  return NewBlob(ByteSpan(reinterpret_cast<const uint8_t*>(text->data()), text->size()));
}

driver::Options OptionsOf(const markeb_config* config) {
  return config == nullptr ? driver::Config().options() : config->config.options();
}

StatusOr<markeb_hooks> ReadHooks(const markeb_hooks* hooks) {
  if (hooks == nullptr) return markeb_hooks{};
  return ReadCallbacks(*hooks, "markeb_hooks");
}

StatusOr<Context> ContextOf(const markeb_hooks* given, int threads) {
  MARKEB_ASSIGN_OR_RETURN(const markeb_hooks hooks, ReadHooks(given));
  Context context;
  context.threads = threads;
  if (hooks.log != nullptr) {
    context.log = [hooks](Severity severity, const std::string& message) {
      hooks.log(hooks.user_data, static_cast<int32_t>(severity), PrintableLines(message).c_str());
    };
  }
  if (hooks.progress != nullptr) {
    context.progress = [hooks](const char* stage, double done) {
      return hooks.progress(hooks.user_data, stage, done > 0 ? std::min(done, 1.0) : 0.0) == 0;
    };
  }
  return context;
}

StatusOr<markeb_tensor_info> TensorInfo(const model::Interface& tensors, size_t index) {
  const auto& [inputs, outputs] = tensors;
  MARKEB_RETURN_IF_ERROR(CheckIndex("tensor", index, inputs.size() + outputs.size()));
  const model::Tensor& tensor = index < inputs.size() ? inputs[index] : outputs[index - inputs.size()];
  const bool one_scale = tensor.quantization.scales.size() == 1;
  return markeb_tensor_info{.name = tensor.name.c_str(),
                            .shape = tensor.shape.data(),
                            .rank = tensor.shape.size(),
                            .size_bytes = tensor.ByteSize(),
                            .offset = tensor.offset,
                            .zero_point = one_scale ? tensor.quantization.zero_point() : 0,
                            .scale = one_scale ? tensor.quantization.scales[0] : 0,
                            .type = TypeCode(tensor.type),
                            .region = tensor.region,
                            .alias = tensor.alias.c_str()};
}

}  // namespace markeb::capi

const char* markeb_version() {
  return MARKEB_VERSION_TEXT(MARKEB_VERSION_MAJOR, MARKEB_VERSION_MINOR, MARKEB_VERSION_PATCH);
}

int32_t markeb_version_number() { return MARKEB_VERSION_NUMBER; }

int32_t markeb_error_code(const markeb_error* error) { return error == nullptr ? MARKEB_OK : error->code; }

const char* markeb_error_message(const markeb_error* error) { return error == nullptr ? "" : error->message; }

markeb_error* markeb_error_get_info(const markeb_error* error, markeb_error_info* out) {
  return markeb::capi::GuardFill(out, [&]() -> markeb::StatusOr<markeb_error_info> {
    MARKEB_REQUIRE(error);
    return error->info;
  });
}

void markeb_error_free(markeb_error* error) {
  if (error != markeb::capi::OutOfMemory()) ::operator delete(error);
}

const void* markeb_blob_data(const markeb_blob* blob) { return blob == nullptr ? nullptr : blob->data; }

size_t markeb_blob_size(const markeb_blob* blob) { return blob == nullptr ? 0 : blob->size; }

void markeb_blob_free(markeb_blob* blob) { ::operator delete(blob); }
