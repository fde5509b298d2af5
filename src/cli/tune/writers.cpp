#include "cli/tune/writers.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "cli/tune/pieces.h"

namespace braid::cli {
namespace {

// These bound the work for one line.
constexpr size_t kMostFields = 64;
constexpr size_t kMostMargins = 16;

/// Learns which fields of the prefixes name the writer, as a host or a rank does. Such a field takes a new value only
/// where a run begins. One that takes a new value in the middle of a run is a clock or a counter.
class WriterNames {
 public:
  explicit WriterNames(std::string_view text) {
    LandmarkFinder finder;
    for_each_piece(text, [&](std::string_view line) {
      const Landmark landmark = finder.find(line);
      if (landmark.kind != LineKind::other) learn(line.substr(0, landmark.start), landmark.kind);
    });
  }

  std::string name_in(std::string_view prefix) const {
    const std::vector<std::string_view> values = fields_of(prefix);
    std::string name;
    for (size_t i = 0; i < fields_.size(); ++i)
      if (!fields_[i].changes) name.append(i < values.size() ? values[i] : "") += ' ';
    return name;
  }

 private:
  struct Field {
    std::set<std::string, std::less<>> values;
    bool changes = false;
  };

  void learn(std::string_view prefix, LineKind kind) {
    const bool is_first = earliest_ == LineKind::other;
    if (is_first && kind > LineKind::header) return;
    earliest_ = std::min(earliest_, kind);
    const std::vector<std::string_view> values = fields_of(prefix);
    while (fields_.size() < std::min(values.size(), kMostFields))
      fields_.push_back(is_first ? Field() : Field{.values = {""}});
    for (size_t i = 0; i < fields_.size(); ++i) {
      Field& field = fields_[i];
      const std::string_view value = i < values.size() ? values[i] : "";
      if (field.changes || field.values.contains(value)) continue;
      field.values.emplace(value);
      field.changes = kind != earliest_;
    }
  }

  std::vector<Field> fields_;
  LineKind earliest_ = LineKind::other;  ///< What runs begin with, in a log that may have lost its head.
};

class Sorter {
 public:
  explicit Sorter(std::string_view text) : names_(text) {}

  std::optional<Line> sort(std::string_view line) {
    const Landmark landmark = finder_.find(line);
    if (landmark.kind != LineKind::other) return sort_landmark(line, landmark);
    std::optional<Line> sorted = sort_other(line);
    if (!listing_) return sorted;
    // Whoever typed an omission may have left out the prefix.
    const std::vector<std::string_view> words = sorted ? sorted->words : words_of(line, 0);
    if (std::ranges::count(words, "NCCL") > 0) listing_.reset();
    if (listing_ && std::ranges::any_of(words, marks_omission)) return Line{*listing_, LineKind::omission};
    return sorted;
  }

 private:
  struct Writer {
    size_t number = 0;
    Margin margin;  ///< Of its last landmark.
  };

  Line sort_landmark(std::string_view line, Landmark landmark) {
    const std::string_view prefix = line.substr(0, landmark.start);
    Writer& writer = writers_.try_emplace(names_.name_in(prefix), Writer{writers_.size()}).first->second;
    writer.margin = Margin::of(prefix);
    if (margins_.size() < kMostMargins) margins_.insert(writer.margin);
    listing_ = landmark.kind == LineKind::rank ? std::optional(writer.number) : std::nullopt;
    Line sorted{writer.number, landmark.kind, words_of(line, landmark.start)};
    if (landmark.kind != LineKind::row) {
      sorted.words[0].remove_prefix(1);
      std::erase(sorted.words, "");
    }
    return sorted;
  }

  /// Nothing in such a line tells where its prefix ends, so it must have the prefix of some writer's landmark.
  std::optional<Line> sort_other(std::string_view line) const {
    for (const Margin& margin : margins_) {
      const std::optional<size_t> end = margin.end_in(line);
      const auto writer = end ? writers_.find(names_.name_in(line.substr(0, *end))) : writers_.end();
      if (end && writer != writers_.end() && writer->second.margin == margin)
        return Line{writer->second.number, LineKind::other, words_of(line, *end)};
    }
    return {};
  }

  WriterNames names_;
  LandmarkFinder finder_;
  std::map<std::string, Writer> writers_;
  std::set<Margin, std::greater<>> margins_;  ///< The longest first, as every line has the empty prefix.
  std::optional<size_t> listing_;             ///< The writer whose list of ranks has just ended.
};

}  // namespace

void for_each_line(std::string_view text, const std::function<void(Line)>& take) {
  Sorter sorter(text);
  for_each_piece(text, [&](std::string_view piece) {
    if (std::optional<Line> line = sorter.sort(piece)) take(std::move(*line));
  });
}

}  // namespace braid::cli
