// An ELF image for the Corstone-300: whether it can start, and what its addresses are called.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace markeb::cli {

struct Symbol {
  std::string name;  // Printable.
  uint64_t address = 0;
  uint64_t size_bytes = 0;
};

class Firmware {
 public:
  // The file is untrusted. Throws an Error that says why it is no such image.
  explicit Firmware(std::string_view file);

  bool has_symbols() const { return !symbols_.empty(); }
  // The largest array or function that holds the address, or null.
  const Symbol* SymbolAt(uint64_t address) const;

 private:
  std::vector<Symbol> symbols_;
};

}  // namespace markeb::cli
