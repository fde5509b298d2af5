#include "host/nccl_conf.h"

#include <sys/stat.h>

#include "functional/host/helpers.h"

namespace braid::test {
namespace {

using namespace std::string_view_literals;
using host::NcclConf;

NcclConf read_named(const std::string& file) { return host::read_nccl_conf({{"NCCL_CONF_FILE", file}}, "/dev/null"); }

NcclConf read_text(std::string_view text) { return read_named(Scratch().write("conf", text)); }

/// The files' variables, as `A=1;B=2;`.
std::string added(const NcclConf& conf) {
  std::string text;
  for (const auto& [name, origin] : conf.origins) text += name + "=" + conf.environment.at(name) + ";";
  return text;
}

TEST(environment_beats_the_user_s_file_which_beats_the_system_s) {
  const Scratch root;
  const std::string user = root.write(".nccl.conf", "A=user\nEMPTY=user\nB=user\n");
  const std::string system = root.write("system", "B=system\nC==x");
  const NcclConf conf = host::read_nccl_conf({{"HOME", root.root()}, {"A", "env"}, {"EMPTY", ""}}, system);
  expect_text(added(conf), "B=user;C==x;");
  expect_text(conf.environment.at("A"), "env");
  expect_text(conf.located("B", "bad"), user + ":3: bad");
  expect_text(conf.located("C", "bad"), system + ":2: bad");
  expect_text(conf.located("A", "bad"), "bad");
  ck_assert(conf.warnings.empty() && conf.files.size() == 2);
}

TEST(named_file_replaces_the_user_s_even_if_missing) {
  const Scratch root;
  root.write(".nccl.conf", "A=home\n");
  const auto read = [&](const std::string& file) {
    return host::read_nccl_conf({{"HOME", root.root()}, {"NCCL_CONF_FILE", file}}, root.path("none"));
  };
  expect_text(added(read(root.write("named", "B=named\n"))), "B=named;");
  expect_text(added(read("")), "A=home;");
  ck_assert(read("").warnings.empty());
  const NcclConf missing = read(root.path("missing"));
  expect_text(added(missing), "");
  expect_part(missing.warnings.at(0), "missing: No such file");
}

TEST(harmless_habits_give_the_clean_result) {
  for (const char* text : {"BRAID_PATHS=4", "BRAID_PATHS=4\r\n\r\n", "\n \n# A=1\n  # B=2\nBRAID_PATHS=4\n\n",
                           "\uFEFF# A=1\nBRAID_PATHS=4\n", "BRAID_PATHS= \"4\" \n", "BRAID_PATHS=4\nBRAID_PATHS=4\n"}) {
    const NcclConf conf = read_text(text);
    ck_assert_msg(conf.warnings.empty() && conf.origins.size() == 1, "%s", text);
    ck_assert_msg(parse_settings(conf.environment).paths == 4, "%s", text);
  }
}

struct Misreading {
  std::string_view text;
  const char* in_force;
  const char* place;
  const char* cause;
};

constexpr Misreading kMisreadings[] = {
    {"\uFEFFA=1\nB=2\n", "B=2;", "conf:1: ", "byte-order mark"},
    {"\nA = 1\n", "", "conf:2: ", "blanks around the name"},
    {"\tA=1\n", "", "conf:1: ", "blanks around the name"},
    {"export A=1\n", "", "conf:1: ", "`export`"},
    {"\"A\"=1\n", "", "conf:1: ", "only letters"},
    {"=1\n", "", "conf:1: ", "only letters"},
    {"A: 1\n", "", "conf:1: ", "no `=`"},
    {"\377\376A\0=\0x\0\n\0B\0=\0y\0\n\0"sv, "", "conf:1: ", "UTF-16"},
    {"\376\377\0A\0=\0x\0\n"sv, "", "conf:1: ", "UTF-16"},
    {"# note\rA=1\r", "", "conf:1: ", "Unix line ends"},
    {"A=1\r\nB=2\r\n", "A=1;B=2;", "conf:1: ", "before 2.30"},
    {"A=\"1\"\n", "A=\"1\";", "conf:1: ", "quotes"},
    {"A=1 \n", "A=1 ;", "conf:1: ", "blanks around the value"},
    {"BRAID_NICS=lo # note\n", "BRAID_NICS=lo # note;", "conf:1: ", "comment"},
    {"A=1\nA=2\n", "A=1;", "conf:2: ", "value of line 1"},
};

TEST_EACH(line_that_nccl_misreads_is_named_with_its_cause, std::size(kMisreadings)) {
  const Misreading& one = kMisreadings[_i];
  const NcclConf conf = read_text(one.text);
  expect_text(added(conf), one.in_force);
  ck_assert_uint_eq(conf.warnings.size(), 1);
  expect_part(conf.warnings[0], one.place);
  expect_part(conf.warnings[0], one.cause);
}

TEST(long_value_is_cut_where_nccl_cuts_it) {
  const NcclConf conf = read_text("A=" + std::string(2000, 'x'));
  ck_assert_uint_eq(conf.environment.at("A").size(), 1023);
  expect_part(conf.warnings.at(0), "first 1023 bytes");
}

TEST(wrong_file_gets_a_bounded_number_of_warnings) {
  std::string text;
  for (int line = 0; line < 100; ++line) text += "prose\n";
  const NcclConf conf = read_text(text);
  ck_assert_uint_eq(conf.warnings.size(), 21);
  expect_part(conf.warnings.back(), "80 more");
}

TEST(huge_or_irregular_file_is_refused) {
  const Scratch root;
  const std::string huge = root.write("huge", "A=1\n");
  std::filesystem::resize_file(huge, 1 << 30);
  expect_part(read_named(huge).errors.at(0), "too large");
  expect_text(added(read_named(huge)), "");
  ck_assert_int_eq(::mkfifo(root.path("pipe").c_str(), 0600), 0);
  for (const std::string& file : {root.path("pipe"), root.root(), std::string("/dev/zero")})
    expect_part(read_named(file).errors.at(0), file + " is not a regular file");
  ck_assert(read_named("/dev/null").errors.empty());
}

}  // namespace
}  // namespace braid::test
