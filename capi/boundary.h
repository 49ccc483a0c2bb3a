// What every C function needs to keep the promises at the top of markeb.h.
#pragma once

#include <algorithm>
#include <cstring>
#include <exception>
#include <memory>
#include <new>
#include <string>

#include "driver/options.h"
#include "markeb/markeb.h"
#include "model/model.h"
#include "support/bytes.h"
#include "support/context.h"
#include "support/status.h"

struct markeb_model {
  markeb::model::Entry entry;
};

struct markeb_config {
  markeb::driver::Config config;
};

namespace markeb::capi {

markeb_error* OutOfMemory() noexcept;
markeb_error* ErrorOf(const Status& status) noexcept;
markeb_error* ErrorOf(const std::exception& exception) noexcept;

// Turns a failed Status, or any exception, into an error object.
template <typename Body>
markeb_error* Guard(Body body) noexcept {
  try {
    return ErrorOf(body());
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  } catch (const std::exception& exception) {
    return ErrorOf(exception);
  }
}

// For a function that makes a handle: `body` returns a StatusOr of it.
template <typename Handle, typename Body>
markeb_error* GuardNew(Handle** out, Body body) noexcept {
  return Guard([&]() -> Status {
    if (out == nullptr) return InvalidArgument("out is NULL");
    *out = nullptr;
    MARKEB_ASSIGN_OR_RETURN(*out, body());
    return OkStatus();
  });
}

// For a function that fills a sized struct: `body` returns a StatusOr of it.
template <typename Struct, typename Body>
markeb_error* GuardFill(Struct* out, Body body) noexcept {
  return Guard([&]() -> Status {
    if (out == nullptr) return InvalidArgument("out is NULL");
    const size_t size = out->struct_size;
    if (size < sizeof size) return InvalidArgument("struct_size is %d; set it to the struct's sizeof", size);
    MARKEB_ASSIGN_OR_RETURN(Struct whole, body());
    whole.struct_size = size;
    std::memcpy(out, &whole, std::min(size, sizeof whole));
    return OkStatus();
  });
}

#define MARKEB_REQUIRE(pointer) \
  if ((pointer) == nullptr) return ::markeb::InvalidArgument("%s is NULL", #pointer)

Status CheckIndex(const char* what, size_t index, size_t count);
// NULL will do for no bytes.
StatusOr<ByteSpan> BytesOf(const char* what, const void* data, size_t size);

markeb_blob* NewBlob(ByteSpan bytes);
StatusOr<markeb_blob*> NewBlob(const StatusOr<std::string>& text);

// A caller's struct of pointers, in which those past its size are NULL.
template <typename Struct>
StatusOr<Struct> ReadCallbacks(const Struct& given, const char* name) {
  const size_t size = given.struct_size;
  if (size < sizeof size || size % sizeof(void*) != 0)
    return InvalidArgument("struct_size is %d; set it to sizeof(%s)", size, name);
  Struct whole{};
  std::memcpy(&whole, &given, std::min(size, sizeof whole));
  return whole;
}

// The defaults for NULL.
driver::Options OptionsOf(const markeb_config* config);
// All hooks are NULL for NULL.
StatusOr<markeb_hooks> ReadHooks(const markeb_hooks* hooks);
StatusOr<Context> ContextOf(const markeb_hooks* hooks, int threads);

// Element `index` of the inputs followed by the outputs. The result points into it.
StatusOr<markeb_tensor_info> TensorInfo(const model::Interface& tensors, size_t index);

}  // namespace markeb::capi
