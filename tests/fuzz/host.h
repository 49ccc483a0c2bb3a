// What the fuzzers of the C API share.
#pragma once

#include <memory>

#include "markeb/markeb.h"
#include "require.h"

namespace markeb::fuzz {

// Any error will do for a bad input, except one that admits a fault in markeb.
inline bool Succeeds(markeb_error* error) {
  const int32_t code = markeb_error_code(error);
  Require(code != MARKEB_ERROR_INTERNAL, markeb_error_message(error));
  markeb_error_free(error);
  return code == MARKEB_OK;
}

// Null if `maker` fails.
template <typename T, typename Maker, typename... Args>
std::unique_ptr<T, void (*)(T*)> Make(void (*free)(T*), Maker maker, Args... args) {
  T* handle = nullptr;
  const bool made = Succeeds(maker(args..., &handle));
  Require(made == (handle != nullptr), "a call gives either a handle or an error");
  return {handle, free};
}

}  // namespace markeb::fuzz
