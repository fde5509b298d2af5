// The text, the JSON and the page. With SURVEY_PAGES=FOLDER the pages are kept there, to be looked at.
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "functional/survey/model.h"

namespace braid::test {
namespace {

size_t occurrences(const std::string& text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

std::string page_of(const Cluster& cluster) {
  std::string page = to_html(cluster.survey);
  if (const char* folder = std::getenv("SURVEY_PAGES"))
    std::ofstream(formatted("{}/{}.html", folder, cluster.survey.hosts.size())) << page;
  return page;
}

// Both forms of the page: with a table, and with grids.
TEST_EACH(names_stay_text, 2) {
  const std::string name = "<i>\"&\x1b\n\xff";
  Cluster cluster(_i == 0 ? 5 : 70, 2);
  for (auto& host : cluster.survey.hosts) {
    host.name += name;
    host.backend += name;
    for (auto& nic : host.nics) nic.name += name;
  }
  cluster.survey.warnings.push_back(name);
  cluster.limit(1, 0, Direction::both, 0);
  ck_assert(!cluster.findings().empty());
  const std::string page = page_of(cluster);
  ck_assert(occurrences(page, "h1&#60;i&#62;&#34;&#38;??\uFFFD") >= 3);
  ck_assert_uint_eq(occurrences(page, "<i>") + occurrences(page, "\xff") + occurrences(page, "\x1b"), 0);
  const std::string text = to_text(cluster.survey);
  ck_assert(occurrences(text, "dead NIC h1<i>\"&??") == 1 && occurrences(text, "\x1b") == 0);
  ck_assert(occurrences(to_json(cluster.survey), "\"host\": \"h1<i>\\\"&\\u001b\\n\uFFFD\"") == 1);
}

TEST(four_thousand_hosts_are_judged_and_fit_on_a_page) {
  const uint8_t rails = std::getenv("SURVEY_PAGES") ? 8 : 2;
  Cluster cluster(4096, rails);
  for (uint32_t rail = 0; rail < rails; ++rail) cluster.limit(3000, rail, Direction::both, 0.5);
  cluster.limit(77, 1, Direction::both, 0);
  cluster.limit(2049, 0, Direction::send, 0.2);
  cluster.expect("slow host h3000 both;dead nic h77/n1 both;slow nic h2049/n0 send;");
  ck_assert_uint_eq(cluster.survey.rounds, 12);
  ck_assert_uint_eq(cluster.survey.retests, 2);

  const std::string page = page_of(cluster);
  ck_assert_uint_lt(page.size(), 600'000UL * rails);
  ck_assert_uint_eq(occurrences(page, "<circle"), rails + 2);
  ck_assert_uint_eq(occurrences(page, R"(class="dead"><title>h77: out dead, in dead<)"), 1);
  ck_assert_uint_eq(occurrences(page, R"(class="poor"><title>h2049: out)"), 1);
  ck_assert_uint_eq(occurrences(to_json(cluster.survey), "\"from\""), cluster.survey.transfers.size());
}

}  // namespace
}  // namespace braid::test
