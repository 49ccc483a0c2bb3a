// An ELF image for the Corstone-300: whether it can start, and what its addresses are called.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace markeb::cli {

inline constexpr uint32_t kHeapInfoCall = 0x16;

struct Symbol {
  std::string name;  // Printable.
  uint64_t address = 0;
  uint64_t size_bytes = 0;
};

class Firmware {
 public:
  // The file is untrusted. Throws an Error that says why it is no such image.
  explicit Firmware(std::string_view file);

  // Of the semihosting calls that may ask where the heap and the stack are.
  const std::vector<uint32_t>& heap_calls() const { return heap_calls_; }
  bool has_symbols() const { return !symbols_.empty(); }
  // The largest array or function that holds the address, or null.
  const Symbol* SymbolAt(uint64_t address) const;
  // The address, and any symbol's name.
  std::string NameOf(uint64_t address) const;

 private:
  std::vector<uint32_t> heap_calls_;
  std::vector<Symbol> symbols_;
};

}  // namespace markeb::cli
