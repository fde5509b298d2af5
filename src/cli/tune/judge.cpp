#include "cli/tune/judge.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "cli/median.h"

namespace braid::cli {
namespace {

using namespace tuner;

/// A sweep makes hundreds of comparisons, so a win must be this many standard errors.
constexpr double kStandardErrors = 4;
/// Below this the time hardly depends on the size, so a rule for the smallest size measured can start at 0.
constexpr uint64_t kFlatBytes = 1024;

/// One choice at one size, in logarithms of time. A fifth of the samples at each end count as their neighbours, so
/// that one stall neither hides a win nor makes one (Yuen's trimmed mean).
struct Estimate {
  double mean = 0;
  double fastest = 0;
  double slowest = 0;
  std::optional<double> deviation;
  double count = 0;  ///< The number of samples that the mean is worth.
  bool repeated;

  explicit Estimate(std::span<const Measurement* const> repeats) : repeated(repeats.size() > 1) {
    std::vector<double> logs;
    for (const Measurement* one : repeats) logs.push_back(std::log(one->time));
    if (repeats.size() == 1 && repeats[0]->in_place > 0) logs.push_back(std::log(repeats[0]->in_place));
    std::sort(logs.begin(), logs.end());
    const auto kept = std::span(logs).subspan(logs.size() / 5, logs.size() - logs.size() / 5 * 2);
    count = static_cast<double>(kept.size());
    mean = std::accumulate(kept.begin(), kept.end(), 0.0) / count;
    fastest = kept.front();
    slowest = kept.back();
    if (kept.size() == 1) return;

    for (double& log : logs) log = std::clamp(log, fastest, slowest);
    const double centre = std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
    double squares = 0;
    for (const double log : logs) squares += (log - centre) * (log - centre);
    deviation = std::sqrt(squares / (count - 1));
  }
};

using Field = std::map<Choice, Estimate>;

/// The measurements of one scope.
class Contest {
 public:
  using Repeats = std::map<uint64_t, std::map<Choice, std::vector<const Measurement*>>>;

  Contest(const Repeats& repeats, double least_gain_percent) : least_gain_(std::log1p(least_gain_percent / 100)) {
    std::vector<double> deviations;
    for (const auto& [bytes, choices] : repeats) {
      for (const auto& [choice, some] : choices) {
        const Estimate& estimate = fields_[bytes].emplace(choice, some).first->second;
        if (estimate.deviation) deviations.push_back(*estimate.deviation);
        has_default_ = has_default_ || choice == kDefault;
      }
    }
    if (!deviations.empty()) usual_deviation_ = median_of(deviations);
  }

  void add_lessons(const Scope& scope, std::vector<Lesson>& lessons) const {
    std::optional<Choice> previous;
    for (auto size = fields_.begin(); size != fields_.end(); ++size) {
      const auto& [bytes, field] = *size;
      const Estimate* rival = rival_in(field);
      const std::optional<Choice> winner = rival != nullptr ? winner_in(field, *rival, previous) : std::nullopt;
      const bool goes_on = winner == std::exchange(previous, winner);
      if (!winner) continue;

      if (!goes_on) {
        const uint64_t lowest = bytes <= kFlatBytes ? 0 : bytes;
        const uint64_t low = size == fields_.begin() ? lowest : border(std::prev(size)->first, bytes) + 1;
        lessons.push_back({{scope, {low}, *winner}, {bytes}, HUGE_VAL, 0, has_default_});
      }
      Lesson& lesson = lessons.back();
      lesson.rule.bytes.high = std::next(size) == fields_.end() ? bytes : border(bytes, std::next(size)->first);
      lesson.measured.high = bytes;
      lesson.repeated = lesson.repeated && rival->repeated && field.at(*winner).repeated;
      const double speedup = std::exp(rival->mean - field.at(*winner).mean);
      lesson.least_speedup = std::min(lesson.least_speedup, speedup);
      lesson.most_speedup = std::max(lesson.most_speedup, speedup);
    }
  }

 private:
  /// The last size that is nearer to the smaller, by ratio.
  static uint64_t border(uint64_t smaller, uint64_t larger) {
    const auto middle = std::sqrt(static_cast<long double>(smaller) * static_cast<long double>(larger));
    return std::clamp(static_cast<uint64_t>(middle), smaller, larger - 1);
  }

  const Estimate* rival_in(const Field& field) const {
    if (has_default_) return field.contains(kDefault) ? &field.at(kDefault) : nullptr;
    return &std::ranges::max_element(field, {}, [](const auto& entry) { return entry.second.mean; })->second;
  }

  // A few samples can agree by luck, so none counts as steadier than is usual here.
  bool beats(const Estimate& one, const Estimate& other) const {
    const auto error = [&](const Estimate& estimate) {
      return std::max(estimate.deviation.value_or(0), usual_deviation_) / std::sqrt(estimate.count);
    };
    return one.slowest < other.fastest &&
           other.mean - one.mean > std::max(least_gain_, kStandardErrors * std::hypot(error(one), error(other)));
  }

  /// The fastest that beats the rival, or the previous size's winner if that does too and is about as fast.
  std::optional<Choice> winner_in(const Field& field, const Estimate& rival, std::optional<Choice> previous) const {
    std::optional<Choice> best;
    for (const auto& [choice, estimate] : field)
      if (beats(estimate, rival) && (!best || estimate.mean < field.at(*best).mean)) best = choice;
    if (!best || !previous || !field.contains(*previous)) return best;
    const Estimate& kept = field.at(*previous);
    const bool close = kept.mean - field.at(*best).mean <= std::max(least_gain_, usual_deviation_);
    return close && beats(kept, rival) ? previous : best;
  }

  std::map<uint64_t, Field> fields_;
  double least_gain_;
  double usual_deviation_ = 0;
  bool has_default_ = false;
};

auto breadth_of(const Scope& scope) {
  const std::array parts{scope.nodes, scope.ranks, scope.pipe_ops, scope.registered};
  return std::ranges::count_if(parts, &Range::any);
}

}  // namespace

std::vector<Lesson> judge(std::span<const Measurement> measurements, double least_gain_percent) {
  std::map<std::pair<ptrdiff_t, Scope>, Contest::Repeats> scopes;
  // Told to use what it lacks, an older NCCL runs something else.
  for (const Measurement& one : measurements)
    if ((one.choice.cells() & offered(one.scope.collective)) != 0)
      scopes[{breadth_of(one.scope), one.scope}][one.bytes][one.choice].push_back(&one);
  std::vector<Lesson> lessons;
  for (const auto& [key, repeats] : scopes) Contest(repeats, least_gain_percent).add_lessons(key.second, lessons);
  return lessons;
}

}  // namespace braid::cli
