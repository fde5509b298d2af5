#include "base/settings.h"

#include "host/helpers.h"

namespace braid::test {
namespace {

std::string refusal(const std::string& name, const std::string& value) {
  return refusal_of([&] { parse_settings({{name, value}}); });
}

TEST(unset_or_empty_setting_takes_its_default) {
  const Settings settings = parse_settings({{"BRAID_PATHS", ""}, {"BRAID_PEER_TIMEOUT", " "}});
  ck_assert(!settings.paths && settings.backend.empty());
  ck_assert(settings.peer_timeout_ns == 120'000'000'000);
}

TEST(each_row_has_one_default_and_accepts_its_own_range) {
  for (const Setting& setting : setting_table()) {
    ck_assert(setting.preset.empty() != setting.automatic.empty());
    for (const std::string_view value : setting.range)
      expect_text(refusal(std::string(setting.name), std::string(value)), "no refusal");
  }
}

TEST(sizes_and_times_take_units_in_either_case) {
  for (const char* size : {"524288", "512k", "512 KB", "512KiB", "0.5M"})
    ck_assert_msg(parse_settings({{"BRAID_CHUNK_SIZE", size}}).chunk_bytes == 524288, "%s", size);
  for (const char* time : {"90s", "90000MS", "1.5m", "1.5 min", "0.025h"})
    ck_assert_msg(parse_settings({{"BRAID_PEER_TIMEOUT", time}}).peer_timeout_ns == 90'000'000'000, "%s", time);
}

TEST(blanks_quotes_and_carriage_return_are_dropped) {
  for (const char* value : {" 4 ", "4\r", "\"4\"", "' 4'\r"})
    ck_assert_msg(parse_settings({{"BRAID_PATHS", value}}).paths == 4, "%s", value);
}

TEST(choice_is_stored_in_the_table_s_spelling) {
  expect_text(parse_settings({{"BRAID_MOVER", "Tagged"}}).mover, "tagged");
  expect_text(parse_settings({{"NCCL_SOCKET_FAMILY", "af_inet6"}}).socket_family, "AF_INET6");
}

TEST(bad_value_is_refused_with_what_is_accepted) {
  for (const std::string value :
       {"0", "9999", "-1", "2.5", "4k", "four", "nan", "inf", "1e1", "0x", "0x4.5", "4,4", "\"4"})
    expect_part(refusal("BRAID_PATHS", value), "BRAID_PATHS=" + value + " is not valid; set it to a whole number");
  expect_part(refusal("BRAID_PEER_TIMEOUT", "120"), "a time with its unit");
  expect_part(refusal("BRAID_CHUNK_SIZE", "1s"), "a size from");
  expect_part(refusal("BRAID_MOVER", "writ"), "one of write, tagged");
  ck_assert_uint_lt(refusal("BRAID_PATHS", std::string(5000, '9')).size(), 200);
}

TEST(misspelt_name_gets_the_nearest_real_one) {
  for (const char* name : {"BRAID_PATH", "braid_paths", "BRAID_PATHS ", "export BRAID_PATHS", "\uFEFFBRAID_PATHS"}) {
    const auto warnings = misspelt_settings({{name, "4"}});
    ck_assert_msg(warnings.size() == 1, "%s", name);
    expect_part(warnings[0], "did you mean BRAID_PATHS?");
  }
}

TEST(real_names_foreign_names_and_comments_get_no_warning) {
  for (const char* name : {"BRAID_PATHS", "MY_BRAID_HOME", "UPBRAID_X", "PATH", "#BRAID_PATHS", "  # BRAID_PATHS"})
    ck_assert_msg(misspelt_settings({{name, "4"}}).empty(), "%s", name);
}

}  // namespace
}  // namespace braid::test
