// What both kinds of generated C have in common. In its templates, @name is a model's identifier and @whole that of
// all the models in the file; @NAME and @WHOLE are the same in capitals.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "report/report.h"

namespace markeb::emit {

std::string Named(const std::string& whole, const std::string& model, const std::string& text);
inline std::string Named(const std::string& name, const std::string& text) { return Named(name, name, text); }

// A literal in which Named finds nothing to replace.
std::string Quoted(const std::string& text);

std::string Banner(const std::string& name, const target::Target& target);
// A macro whose name starts with @NAME.
std::string Define(const std::string& name, const absl::AlphaNum& value);
std::string CacheNotes();
const char* MemoryOf(const target::Target& target, int region);

std::string InterfaceMacros(const report::Report& report, bool with_places);

// `declaration` is what stands before the attributes, such as "static const uint8_t data[12]".
std::string ByteArray(const std::string& declaration, ByteSpan bytes, const std::string& section);

}  // namespace markeb::emit
