// Which measurements become rules.
#include "cli/tune/judge.h"

#include <cmath>
#include <random>

#include "functional/host/helpers.h"

namespace braid::test {
namespace {

using namespace tuner;
using cli::kDefault;
using cli::Measurement;

const Scope kScope{kAllReduce, Range::only(2), Range::only(16)};
constexpr Choice kTreeLl{kTree, kLl};
constexpr Choice kRingLl{kRing, kLl};

std::string rules_from(const std::vector<Measurement>& measurements) {
  std::string text;
  for (const cli::Lesson& lesson : cli::judge(measurements, 5))
    text += formatted("{}-{} {};", lesson.rule.bytes.low, lesson.rule.bytes.high, text_of(lesson.rule.choice));
  return text;
}

/// Five rounds of six candidates at 24 sizes, with 10% noise and a stall in every fiftieth run. One candidate is
/// `speedup` times as fast from 2K to 128K.
std::vector<Measurement> noisy_sweep(int seed, double speedup) {
  std::mt19937_64 random(seed);
  std::normal_distribution<> noise(0, 0.1);
  std::vector<Measurement> all;
  for (uint64_t bytes = 8; bytes <= 64 << 20; bytes *= 2) {
    for (int cell = -1; cell < 6; ++cell) {
      const Choice choice = cell < 0 ? kDefault : Choice{cell / 3, cell % 3};
      const double time = choice == kTreeLl && bytes >= 2048 && bytes <= 128 << 10 ? 100 / speedup : 100;
      for (int round = 0; round < 5; ++round) {
        const double stall = random() % 50 == 0 ? 5 : 1;
        all.push_back({kScope, bytes, choice, time * stall * std::exp(noise(random))});
      }
    }
  }
  return all;
}

TEST(noise_alone_rarely_makes_a_rule) {
  int fooled = 0;
  for (int seed = 0; seed < 100; ++seed) fooled += cli::judge(noisy_sweep(seed, 1), 5).empty() ? 0 : 1;
  printf("figure: %d of 100 sweeps of pure noise gave a rule\n", fooled);
  ck_assert_int_le(fooled, 5);
}

TEST(clear_win_in_noise_is_found_at_most_of_its_sizes) {
  int found = 0;
  for (int seed = 0; seed < 100; ++seed)
    for (const cli::Lesson& lesson : cli::judge(noisy_sweep(seed, 1.7), 5))
      for (uint64_t bytes = 2048; bytes <= 128 << 10; bytes *= 2)
        found += lesson.rule.choice == kTreeLl && lesson.rule.bytes.has(bytes) ? 1 : 0;
  printf("figure: %d of 700 wins of 1.7 times were found\n", found);
  ck_assert_int_ge(found, 560);
}

TEST(neighbours_merge_and_rules_end_between_sizes) {
  std::vector<Measurement> all;
  const auto add = [&](uint64_t bytes, double tree, double ring) {
    all.insert(all.end(),
               {{kScope, bytes, kDefault, 100}, {kScope, bytes, kTreeLl, tree}, {kScope, bytes, kRingLl, ring}});
  };
  add(16, 50, 90);
  add(64, 51, 50);  // Too little to change for.
  add(256, 90, 50);
  add(1024, 97, 120);
  add(4096, 200, 80);
  expect_text(rules_from(all), "0-128 tree/ll;129-512 ring/ll;2049-4096 ring/ll;");
}

TEST(in_place_time_shows_the_noise_of_a_single_run) {
  expect_text(rules_from({{kScope, 4096, kDefault, 370, 59}, {kScope, 4096, kRingLl, 50, 51}}), "");
  expect_text(rules_from({{kScope, 4096, kDefault, 100, 99}, {kScope, 4096, kRingLl, 50, 51}}), "4096-4096 ring/ll;");
}

TEST(without_a_default_the_rival_is_the_slowest) {
  expect_text(rules_from({{kScope, 8, kTreeLl, 10}, {kScope, 8, kRingLl, 20}, {kScope, 32, kRingLl, 1}}),
              "0-16 tree/ll;");
}

TEST(choice_that_the_library_lacks_never_wins) {
  const Scope broadcast{kBroadcast};
  expect_text(rules_from({{broadcast, 8, kDefault, 30}, {broadcast, 8, kTreeLl, 10}, {broadcast, 8, kRingLl, 20}}),
              "0-8 ring/ll;");
}

}  // namespace
}  // namespace braid::test
