#include "formats/tflite/file/builtin.h"

#include "formats/tflite/file/schema.h"

namespace markeb::tflite {

std::string NameOf(Builtin code) {
  const std::string name = fb::EnumNameBuiltinName(static_cast<fb::BuiltinName>(code));
  return name.empty() ? "BUILTIN_" + std::to_string(static_cast<int32_t>(code)) : name;
}

std::optional<Builtin> FindBuiltin(std::string_view name) {
  for (const fb::BuiltinName code : fb::EnumValuesBuiltinName()) {
    if (name == fb::EnumNameBuiltinName(code)) return static_cast<Builtin>(code);
  }
  return std::nullopt;
}

}  // namespace markeb::tflite
