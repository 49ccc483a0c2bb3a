#include "firmware.h"

#include <cxxabi.h>
#include <elf.h>

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "corstone.h"
#include "terminal.h"

namespace markeb::cli {
namespace {

constexpr size_t kLongestName = 200;

[[noreturn]] void Refuse(const std::string& reason) { throw Error(MARKEB_ERROR_INVALID_MODEL, reason); }

std::string_view Part(std::string_view file, uint64_t offset, uint64_t size) {
  if (offset > file.size() || size > file.size() - offset) Refuse("this ELF file is cut short or damaged");
  return file.substr(offset, size);
}

template <typename Entry>
std::vector<Entry> ReadTable(std::string_view file, uint64_t offset, uint64_t count) {
  const std::string_view bytes = Part(file, offset, count * sizeof(Entry));
  std::vector<Entry> entries(count);
  if (count > 0) std::memcpy(entries.data(), bytes.data(), bytes.size());
  return entries;
}

Elf32_Ehdr ReadHeader(std::string_view file) {
  if (!file.starts_with(ELFMAG))
    Refuse("this is no ELF file; give the firmware as the linker wrote it, not a model or a .bin or .hex image");
  const Elf32_Ehdr header = ReadTable<Elf32_Ehdr>(file, 0, 1)[0];
  if (header.e_ident[EI_CLASS] != ELFCLASS32 || header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_machine != EM_ARM)
    Refuse("this ELF file is not for a 32-bit Arm CPU; build the firmware for the Cortex-M55");
  if (header.e_type != ET_EXEC) Refuse("this ELF file is an object or a library; give the linked firmware");
  return header;
}

void CheckSegments(std::string_view file, const Elf32_Ehdr& header) {
  bool has_vectors = false;
  for (const Elf32_Phdr& segment : ReadTable<Elf32_Phdr>(file, header.e_phoff, header.e_phnum)) {
    if (segment.p_type != PT_LOAD || Part(file, segment.p_offset, segment.p_filesz).empty()) continue;
    if (FindMemory(segment.p_paddr, segment.p_filesz) == nullptr) {
      Refuse(
          Format("this firmware loads %u bytes at 0x%08x, where the Corstone-300 has no such memory; link it for "
                 "that board",
                 segment.p_filesz, segment.p_paddr));
    }
    has_vectors |= (segment.p_paddr & ~kSecureBit) == 0;
  }
  if (!has_vectors) {
    Refuse(
        "this firmware has no vector table at the start of the ITCM, 0x10000000, where the Corstone-300 starts; link "
        "it for that board");
  }
}

// Each is a BKPT 0xAB, soon after a MOVS of the call's number to r0.
std::vector<uint32_t> FindHeapCalls(std::string_view file, const Elf32_Ehdr& header) {
  constexpr uint16_t kSemihostingCall = 0xBEAB;
  constexpr uint16_t kLoadOfNumber = 0x2000 | kHeapInfoCall;
  constexpr ptrdiff_t kMostBetween = 6;
  constexpr size_t kMostCalls = 64;
  std::vector<uint32_t> places;
  for (const Elf32_Phdr& segment : ReadTable<Elf32_Phdr>(file, header.e_phoff, header.e_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const std::vector<uint16_t> code = ReadTable<uint16_t>(file, segment.p_offset, segment.p_filesz / 2);
    for (auto at = code.begin(); at != code.end() && places.size() < kMostCalls; ++at) {
      if (*at == kSemihostingCall && std::count(at - std::min(kMostBetween, at - code.begin()), at, kLoadOfNumber) > 0)
        places.push_back(segment.p_vaddr + 2 * (at - code.begin()));
    }
  }
  return places;
}

std::string NameAt(std::string_view names, size_t offset) {
  const std::string_view rest = names.substr(std::min(offset, names.size()), kLongestName);
  std::string name(rest.substr(0, rest.find('\0')));
  const std::unique_ptr<char, void (*)(void*)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free);
  if (plain) name = std::string_view(plain.get()).substr(0, kLongestName);
  std::ranges::replace_if(name, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return name;
}

}  // namespace

Firmware::Firmware(std::string_view file) {
  const Elf32_Ehdr header = ReadHeader(file);
  CheckSegments(file, header);
  heap_calls_ = FindHeapCalls(file, header);
  const std::vector<Elf32_Shdr> sections = ReadTable<Elf32_Shdr>(file, header.e_shoff, header.e_shnum);
  const auto table = std::ranges::find(sections, Elf32_Word{SHT_SYMTAB}, &Elf32_Shdr::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) return;
  const std::string_view names = Part(file, sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size);
  for (const Elf32_Sym& symbol : ReadTable<Elf32_Sym>(file, table->sh_offset, table->sh_size / sizeof(Elf32_Sym))) {
    const int kind = ELF32_ST_TYPE(symbol.st_info);
    if (kind != STT_OBJECT && kind != STT_FUNC) continue;
    // A function's lowest bit marks Thumb code.
    const uint32_t address = kind == STT_FUNC ? symbol.st_value & ~1U : symbol.st_value;
    symbols_.push_back({NameAt(names, symbol.st_name), address, symbol.st_size});
  }
}

const Symbol* Firmware::SymbolAt(uint64_t address) const {
  const Symbol* largest = nullptr;
  for (const Symbol& symbol : symbols_) {
    if (address - symbol.address < symbol.size_bytes && (largest == nullptr || symbol.size_bytes > largest->size_bytes))
      largest = &symbol;
  }
  return largest;
}

std::string Firmware::NameOf(uint64_t address) const {
  const Symbol* symbol = SymbolAt(address);
  return Format("0x%08" PRIx64, address) + (symbol != nullptr ? " ('" + symbol->name + "')" : "");
}

}  // namespace markeb::cli
