// Logs behind the prefixes of launchers and harnesses.
#include "base/format.h"
#include "functional/tuner/log_text.h"

namespace braid::test {
namespace {

// clang-format off
/// `{0}` is the line's number.
constexpr const char* kHarnesses[] = {
    "", "        ", "\t", "> > ", "# ", "// ", "+", "E   ", "\xef\xbb\xbf", "\x1b[1;32m", "\xc2\xa0", "{{gpu1}} ",
    "  0: ", "gpu1: ", "[default0]:", "INFO:root:", "bench-1  | ", "(Worker pid=7) ", "../run.log:{0}:", "{0:6}\t",
    "{0} {0} ", "#12 {0}.5 ", "[{0:5}.25] ", "[10:00:{0:02}] ", "2025-01-01T10:00:{0:02}.1Z ",
    "[pod/bench-0/main] 2025-01-01T10:00:{0:02}Z ", "Jan  1 10:00:{0:02} 2025 gpu1 job[7]: ",
    "2025-01-01 10:00:00,{0:03} - INFO - ", "NCCL tests\tRun #2\t10:00:{0:02} ",
};
// clang-format on

std::string behind(const char* harness, const std::string& text, const char* ending = "\n") {
  std::string result;
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);)
    result += formatted(fmt::runtime(harness), ++number).append(line).append(ending);
  return result;
}

void expect_behind_each_harness(const std::string& log, const std::string& wanted) {
  for (const char* harness : kHarnesses) {
    const std::string text = behind(harness, log);
    const std::string meaning = meaning_of(text);
    ck_assert_msg(meaning == wanted, "%s from\n%s", meaning.c_str(), text.c_str());
  }
}

TEST(prefixes_and_line_ends_change_nothing) {
  const std::string log = log_with("#\n" + kColumns + kRow);
  for (const char* harness : kHarnesses)
    for (const char* ending : {"\n", "\r\n", " \n\n"}) expect_text(meaning_of(behind(harness, log, ending)), kMeaning);
}

TEST(tags_inside_a_row_are_dropped_behind_any_harness) {
  for (const char* tag : {"[1,0]<stdout>:", "[prterun-a-7@1,0]<stdout>: ", "[1,0][gpu1:77]<stdout>: ", "[0] ",
                          "Mon Jan  1 10:00:00 2024[1,0]<stdout>:", "Mon Jan 11 10:00:00 2024<stdout>:",
                          "[Mon Jan  1 10:00:00 2024][1,0]<stdout>: "})
    expect_behind_each_harness(prefixed(tag, kHead + kColumns) +
                                   formatted("{0}  8 2 float sum -1{0}  17.5 .5 .75 0{0}  18 1 1 0{0}\n", tag) +
                                   prefixed(tag, kFoot),
                               kMeaning);
}

TEST(row_in_parts_takes_only_its_own_writers_cells) {
  for (const auto& [ours, other] : {std::pair{"[1,0]<stdout>:", "[1,1]<stdout>:"}, {"[0] ", "[1] "}})
    expect_behind_each_harness(
        prefixed(ours, kHead + kColumns) +
            formatted(
                "{0}  8 2 float sum -1{1}9 9 9\n{1}7 7 7\n{0}  17.5 .5 .75 07seas:1:1 [0] NCCL INFO x\n{0}  18 1 1 0\n",
                ours, other) +
            prefixed(ours, kFoot),
        kMeaning);
}

TEST(writers_are_told_apart_behind_any_harness) {
  std::string both;
  std::istringstream lines(log_with(kColumns + kRow));
  for (std::string line; std::getline(lines, line);) both += formatted("a: {0}\ngpu-2: {0}\n", line);
  expect_behind_each_harness(both, formatted("{0} | {0}", kMeaning));
}

TEST(prefix_may_change_its_form_within_a_run) {
  expect_text(meaning_of(prefixed("Mon 59s ", kHead + kColumns) + prefixed("Tue 1m 2s ", kRow + kFoot)), kMeaning);
  expect_text(meaning_of("stdout: " + log_with(kColumns + kRow)), kMeaning);
}

TEST(unknown_type_is_read_where_the_header_starts) {
  expect_behind_each_harness(log_with(kColumns + "  8 2 e2m1 sum -1 17.5 .5 .75 0 18 1 1 0\n"), kMeaning);
}

TEST(tag_inside_a_hosts_name_makes_no_node) {
  std::string log = prefixed("[1,0]<stdout>:", log_with(kColumns + kRow));
  expect_behind_each_harness(log.insert(log.find("seas"), "[1,0]<stdout>:"), kMeaning);
}

}  // namespace
}  // namespace braid::test
