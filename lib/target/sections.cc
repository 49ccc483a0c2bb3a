#include "target/sections.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "target/config_keys.h"

namespace markeb::target {
namespace {

constexpr SectionKind kSectionKinds[] = {SectionKind::kSystem, SectionKind::kMemoryMode};
// A name this close to one of ours is a slip, not another tool's.
constexpr size_t kTypoEdits = 3;

// "Prefix.Name" as its two parts. The second is empty if there is no dot.
std::pair<std::string, std::string> SplitAtDot(absl::string_view text) {
  const size_t dot = std::min(text.find('.'), text.size());
  return {std::string(absl::StripAsciiWhitespace(text.substr(0, dot))),
          std::string(absl::StripAsciiWhitespace(text.substr(std::min(dot + 1, text.size()))))};
}

std::string LookupName(SectionKind kind, const std::string& name) {
  const auto [prefix, rest] = SplitAtDot(name);
  return absl::AsciiStrToLower(absl::EqualsIgnoreCase(prefix, PrefixOf(kind)) ? rest : name);
}

// With no ".NAME" it takes a closer match, since [Memory_Map] is as near to Memory_Mode as many a slip.
bool IsMeantFor(SectionKind kind, absl::string_view section) {
  const auto [prefix, name] = SplitAtDot(section);
  const std::string ours[] = {PrefixOf(kind)};
  return NearestName(prefix, ours).edits <= (name.empty() ? 1 : kTypoEdits) ||
         absl::StartsWithIgnoreCase(prefix, ours[0]);
}

}  // namespace

const char* PrefixOf(SectionKind kind) { return kind == SectionKind::kSystem ? "System_Config" : "Memory_Mode"; }
const char* NounOf(SectionKind kind) { return kind == SectionKind::kSystem ? "system configuration" : "memory mode"; }

class SectionSet::FileReader {
 public:
  FileReader(SectionSet& set, const ConfigFile& file, std::vector<std::string>& warnings)
      : set_(set), file_(file), warnings_(warnings), keys_(ConfigKeys()) {}

  Status Read() {
    MARKEB_ASSIGN_OR_RETURN(const std::vector<IniLine> lines, ReadIniLines(file_));
    for (const IniLine& line : lines) MARKEB_RETURN_IF_ERROR(WithContext(ReadLine(line), "%s", line.where));
    if (!found_any_) {
      return InvalidConfig("%s: the file has no [System_Config.NAME] or [Memory_Mode.NAME] section", file_.name);
    }
    return OkStatus();
  }

 private:
  enum class Place : uint8_t { kStart, kOurs, kDefault, kForeign };

  Status ReadLine(const IniLine& line) {
    // Another tool's settings may hold anything. A line of no known form may be a spoilt header of ours.
    if (place_ != Place::kForeign || absl::StrContains(line.name, '[') || line.kind == IniLine::Kind::kSection) {
      MARKEB_RETURN_IF_ERROR(CheckCharacters(line.name));
    }
    if (line.kind == IniLine::Kind::kSection) return OpenSection(line);
    if (IsBrokenHeader(line.name)) return InvalidConfig("the section header %s must end in ']'", Quoted(line.name));
    if (place_ == Place::kForeign) return OkStatus();
    if (line.kind == IniLine::Kind::kOther) {
      return InvalidConfig("%s is neither 'key=value' nor '[section]'; a comment starts with ; or #",
                           Quoted(line.name));
    }
    if (place_ == Place::kStart) {
      return InvalidConfig("%s comes before any section; put it under [System_Config.NAME] or [Memory_Mode.NAME]",
                           Quoted(line.name));
    }
    if (absl::EqualsIgnoreCase(line.name, "inherit")) return SetParent(line);
    const auto key = std::find_if(keys_.begin(), keys_.end(),
                                  [&](const ConfigKey& k) { return absl::EqualsIgnoreCase(k.name, line.name); });
    return key == keys_.end() ? UnknownKey(line) : Set(*key, line);
  }

  // Another tool's value may run on to a line that starts with a bracket.
  bool IsBrokenHeader(const std::string& text) const {
    if (!text.starts_with('[')) return false;
    const std::string name = text.substr(1);
    return place_ != Place::kForeign || absl::StartsWithIgnoreCase(name, "DEFAULT") ||
           IsMeantFor(SectionKind::kSystem, name) || IsMeantFor(SectionKind::kMemoryMode, name);
  }

  Status OpenSection(const IniLine& line) {
    const auto [prefix, name] = SplitAtDot(line.name);
    for (const SectionKind kind : kSectionKinds) {
      if (absl::EqualsIgnoreCase(prefix, PrefixOf(kind)) && !name.empty()) {
        section_ = &set_.FindOrAdd(kind, name, line.where);
        place_ = Place::kOurs;
        found_any_ = true;
        return OkStatus();
      }
      if (IsMeantFor(kind, line.name)) {
        return InvalidConfig("unknown section %s; did you mean [%s.%s]?", Quoted(line.name), PrefixOf(kind),
                             name.empty() ? "NAME" : name);
      }
    }
    place_ = absl::EqualsIgnoreCase(line.name, "DEFAULT") ? Place::kDefault : Place::kForeign;
    if (place_ == Place::kForeign) {
      warnings_.push_back(
          safe::StrFormat("%s: section %s is skipped; markeb reads [System_Config.NAME] and [Memory_Mode.NAME]",
                          line.where, Quoted(line.name)));
    }
    return OkStatus();
  }

  Status UnknownKey(const IniLine& line) {
    std::vector<std::string> names = {"inherit"};
    for (const ConfigKey& key : keys_) {
      if (place_ == Place::kDefault || key.section == section_->kind) names.push_back(key.name);
    }
    const NearName nearest = NearestName(line.name, names);
    if (place_ == Place::kOurs || nearest.edits <= kTypoEdits) {
      return InvalidConfig("unknown key %s; did you mean '%s'?", Quoted(line.name), nearest.name);
    }
    // Other tools share [DEFAULT].
    warnings_.push_back(safe::StrFormat("%s: unknown key %s is skipped; the nearest is '%s'", line.where,
                                        Quoted(line.name), nearest.name));
    return OkStatus();
  }

  Status Set(const ConfigKey& key, const IniLine& line) {
    if (place_ == Place::kOurs && key.section != section_->kind) {
      return InvalidConfig("%s belongs in a [%s.NAME] section", key.name, PrefixOf(key.section));
    }
    MARKEB_RETURN_IF_ERROR(CheckCharacters(line.value));
    MARKEB_ASSIGN_OR_RETURN(const double value, ParseValue(key, line.value));
    Settings& settings = place_ == Place::kOurs ? section_->settings : set_.defaults_;
    if (const auto earlier = settings.find(key.name); earlier != settings.end() && earlier->second.value != value) {
      MARKEB_RETURN_IF_ERROR(Replace(key.name, earlier->second.where, line));
    }
    settings[key.name] = {value, line.where};
    set_here_.insert(SlotOf(key.name));
    return OkStatus();
  }

  Status SetParent(const IniLine& line) {
    if (place_ == Place::kDefault) return InvalidConfig("inherit cannot be in [DEFAULT]; put it in each section");
    MARKEB_RETURN_IF_ERROR(CheckCharacters(line.value));
    if (line.value.empty()) return InvalidConfig("inherit is empty; it takes %s.NAME", PrefixOf(section_->kind));
    if (!section_->parent.empty() &&
        LookupName(section_->kind, section_->parent) != LookupName(section_->kind, line.value)) {
      MARKEB_RETURN_IF_ERROR(Replace("inherit", section_->parent_where, line));
    }
    section_->parent = line.value;
    section_->parent_where = line.where;
    set_here_.insert(SlotOf("inherit"));
    return OkStatus();
  }

  // The current section's number, or -1 for [DEFAULT], with the key.
  std::pair<int64_t, std::string> SlotOf(const std::string& key) const {
    return {place_ == Place::kOurs ? section_ - set_.sections_.data() : -1, key};
  }

  // A later file may override an earlier one, but one file may not contradict itself.
  Status Replace(const std::string& key, const std::string& earlier, const IniLine& line) {
    if (set_here_.contains(SlotOf(key))) {
      return InvalidConfig("%s already has another value, from %s; keep one of the two", key, earlier);
    }
    warnings_.push_back(safe::StrFormat("%s: %s overrides the value from %s", line.where, key, earlier));
    return OkStatus();
  }

  SectionSet& set_;
  const ConfigFile& file_;
  std::vector<std::string>& warnings_;
  const std::vector<ConfigKey> keys_;
  Place place_ = Place::kStart;
  Section* section_ = nullptr;
  std::set<std::pair<int64_t, std::string>> set_here_;  // Two files may have one name.
  bool found_any_ = false;
};

StatusOr<SectionSet> SectionSet::Read(std::span<const ConfigFile> files, std::vector<std::string>& warnings) {
  SectionSet set;
  for (const ConfigFile& file : files) MARKEB_RETURN_IF_ERROR(FileReader(set, file, warnings).Read());
  for (Section& standard : StandardSections()) {
    Section& section = set.FindOrAdd(standard.kind, standard.name, "");
    if (section.where.empty()) section = std::move(standard);
  }
  MARKEB_RETURN_IF_ERROR(set.CheckParents());
  return set;
}

Status SectionSet::CheckLines(const ConfigFile& file) {
  SectionSet set;
  std::vector<std::string> warnings;
  return FileReader(set, file, warnings).Read();
}

std::vector<std::string> SectionSet::Names(SectionKind kind) const {
  std::vector<std::string> names;
  for (const Section& section : sections_) {
    if (section.kind == kind) names.push_back(section.name);
  }
  return names;
}

const Section* SectionSet::Find(SectionKind kind, const std::string& name) const {
  const auto found = by_name_.find({kind, LookupName(kind, name)});
  return found == by_name_.end() ? nullptr : &sections_[found->second];
}

std::vector<std::string> SectionSet::Lineage(const Section& section) const {
  std::vector<std::string> names;
  for (const Section* next = &section; next != nullptr; next = ParentOf(*next)) names.push_back(next->name);
  return names;
}

Settings SectionSet::Flatten(const Section& section) const {
  Settings settings;
  for (const Section* next = &section; next != nullptr; next = ParentOf(*next)) {
    // What a user wrote in [DEFAULT] counts for more than a standard ancestor's value.
    if (next->where.empty() && next != &section) settings.insert(defaults_.begin(), defaults_.end());
    settings.insert(next->settings.begin(), next->settings.end());
  }
  if (!section.where.empty()) settings.insert(defaults_.begin(), defaults_.end());
  return settings;
}

Section& SectionSet::FindOrAdd(SectionKind kind, const std::string& name, const std::string& where) {
  const auto [entry, added] = by_name_.try_emplace({kind, LookupName(kind, name)}, sections_.size());
  if (added) sections_.push_back({.kind = kind, .name = name, .where = where});
  return sections_[entry->second];
}

const Section* SectionSet::ParentOf(const Section& section) const {
  return section.parent.empty() ? nullptr : Find(section.kind, section.parent);
}

Status SectionSet::CheckParents() const {
  // Each section is marked with the first one whose chain reached it.
  std::vector<const Section*> reached_from(sections_.size());
  for (const Section& first : sections_) {
    for (const Section* section = &first; !section->parent.empty();) {
      const Section*& mark = reached_from[section - sections_.data()];
      if (mark == &first) {
        return InvalidConfig("%s: inherit makes a loop: %s is its own ancestor; remove one link", section->parent_where,
                             Quoted(section->name));
      }
      if (mark != nullptr) break;
      mark = &first;
      const Section* parent = ParentOf(*section);
      if (parent == nullptr) {
        return InvalidConfig("%s: inherit names %s, which is no %s; did you mean '%s.%s'?", section->parent_where,
                             Quoted(section->parent), NounOf(section->kind), PrefixOf(section->kind),
                             NearestName(LookupName(section->kind, section->parent), Names(section->kind)).name);
      }
      section = parent;
    }
  }
  return OkStatus();
}

}  // namespace markeb::target
