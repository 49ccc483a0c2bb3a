// The systems and memory modes that configuration files define, with every value checked.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "target/config.h"

namespace markeb::target {

enum class SectionKind : uint8_t { kSystem, kMemoryMode };

// "System_Config" or "Memory_Mode".
const char* PrefixOf(SectionKind kind);
// The kind's name in a sentence.
const char* NounOf(SectionKind kind);

struct Setting {
  double value = 0;  // A number, a MemoryKind or a port.
  std::string where;
};

using Settings = std::map<std::string, Setting>;  // By the key's usual spelling.

struct Section {
  SectionKind kind = SectionKind::kSystem;
  std::string name;
  std::string where;  // Empty for a standard section.
  std::string parent;
  std::string parent_where;
  Settings settings;
};

std::vector<Section> StandardSections();

class SectionSet {
 public:
  // The files' sections, then the standard ones that they do not replace. Every parent exists, and none is in a loop.
  static StatusOr<SectionSet> Read(std::span<const ConfigFile> files, std::vector<std::string>& warnings);
  // Finds the mistakes that no other file could put right. A missing parent is not one.
  static Status CheckLines(const ConfigFile& file);

  const std::vector<Section>& sections() const { return sections_; }
  const Settings& defaults() const { return defaults_; }
  std::vector<std::string> Names(SectionKind kind) const;
  // In any letter case, with or without the kind's prefix. Null if there is none.
  const Section* Find(SectionKind kind, const std::string& name) const;
  // Its name, then its ancestors'.
  std::vector<std::string> Lineage(const Section& section) const;
  // Its own settings, then those of its ancestors, then those of [DEFAULT] if it is a user's section.
  Settings Flatten(const Section& section) const;

 private:
  class FileReader;

  Section& FindOrAdd(SectionKind kind, const std::string& name, const std::string& where);
  const Section* ParentOf(const Section& section) const;
  Status CheckParents() const;

  std::vector<Section> sections_;
  std::map<std::pair<SectionKind, std::string>, size_t> by_name_;  // In lower case.
  Settings defaults_;
};

}  // namespace markeb::target
