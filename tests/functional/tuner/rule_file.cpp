// Reading and checking rules.
#include "tuner/rule_file.h"

#include "functional/host/helpers.h"
#include "tuner/lint.h"

namespace braid::test {
namespace {

using namespace tuner;

std::string lines_of(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& finding : findings) text += formatted("{}: {}\n", finding.line, finding.text);
  return text;
}

std::string meaning_of(std::string_view text) {
  const ParsedRules parsed = parse_rules(text);
  std::string meaning = lines_of(parsed.errors);
  for (const Rule& rule : parsed.rules) meaning += text_of(rule) + '\n';
  return meaning;
}

std::string warnings_of(std::string_view text) {
  const ParsedRules parsed = parse_rules(text);
  expect_text(lines_of(parsed.errors), "");
  return lines_of(lint(parsed.rules));
}

TEST(forms_that_people_save_mean_the_same) {
  for (const char* form : {
           "allreduce,0,65536,nvls_tree,simple,4,2,-1",
           "allreduce,0,65536,nvls_tree,simple,4,2,-1,-1,-1,-1\n",
           "All_Reduce, *, 64 KiB, NVLSTree, SIMPLE, 4, 2-2, *, *\r\n",
           "\xef\xbb\xbf# one\r\r  # two, with a \"quote\rallreduce,0,64k,nvls-tree,simple,4,2,-1 # three; or, four\r",
           "sep=;\nallreduce;0;0.0625M;nvls_tree;simple;4;2;-1;;;\n;;;;;;\n",
           "\"# a comment, as a spreadsheet saves it\",,,\n,allreduce,0.0,65536.0,nvls_tree,simple,4.0,2,-1.0\n",
           "allreduce\t0\t65536\tnvls_tree\tsimple\t4\t2\t-1\t\t\t# why, and; when\n",
           "\tallreduce,\t\t0,\t\t65536,\tnvls_tree,\tsimple,\t4,\t2,\t-1\n",
           R"("allreduce","0","65536","nvls_tree"," simple ","4","2","-1","# why")",
           "Collective Type,Min Bytes,Max,Algo,Proto,Channels,Nodes,Ranks\nallreduce,0,64K,nvls_tree,simple,4,2,*",
       })
    expect_text(meaning_of(form), "allreduce,0,65536,nvls_tree,simple,4,2,-1,-1,-1\n");
}

TEST(columns_are_read_by_their_header) {
  for (const char* form : {
           "collective,min,max,algorithm,protocol,channels,ranks,nodes\nreduce,0,9,ring,ll,4,16,2",
           "nRanks;Number of nodes;Proto;Algo;Max size (B);Min size "
           "(B);nChannels;Collective\r\n16;2;LL;Ring;9;0;4;Reduce",
           "admin,algbw,collective,min,max,algo,proto,channels,ranks_per_node,nodes,ranks\nme,9.5,reduce,0,9,ring,ll,4,"
           "8,2,16",
           "note,collective,min,max,algo,proto,channels,nodes,ranks\n,reduce,0,9,ring,ll,4,2,16",
           "note\tcollective\tmin\tmax\talgo\tproto\tchannels\tnodes\tranks\n\treduce\t0\t9\tring\tll\t4\t2\t16",
           "collective,min,max,algo,proto,channels,nodes,ranks,a,b\nreduce,0,9,ring,ll,4,2,16,\"min, at "
           "most\",protocol",
           "collective,regBuff,min,max,algo,proto,channels,nodes,ranks,note\nreduce,,0,9,ring,ll,4,2,16 # why",
           ",collective,min,max,algo,proto,channels,nodes,ranks\n0,reduce,0,9,ring,ll,4,2,16",
           ",collective,min,max,algo,proto,channels,ranks,nodes\n0,reduce,0,9,ring,ll,4,16,2",
           "coll,min,max,alg,proto,chan,node,rank,pipe,reg,chunk,note\nreduce,0,9,ring,ll,4,2,16,*,*,*,fast",
           // Release 1.0.0 read these.
           "my coll,min B,max B,best alg,best proto,max chans,job nodes,job ranks\nreduce,0,9,ring,ll,4,2,16,-1,-1",
           ",collective,min,max,algo,proto,channels,nodes,ranks\nreduce,0,9,ring,ll,4,2,16",
           "# collective,min,max,algo,proto,channels,ranks,nodes\nreduce,0,9,ring,ll,4,2,16",
       })
    expect_text(meaning_of(form), "reduce,0,9,ring,ll,4,2,16,-1,-1\n");
  expect_text(
      meaning_of(
          "chunk,reg_buff,pipe ops,coll,min,max,algo,proto,channels,nodes,ranks\n8K,1,3,reduce,0,9,ring,ll,4,2,16"),
      "reduce,0,9,ring,ll,4,2,16,3,1,8192\n");
}

TEST(header_ends_where_another_file_was_joined) {
  const std::string comment = "# collective,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks\n";
  const std::string swapped =
      "collective,min,max,algo,proto,channels,ranks,nodes\n" + comment + "reduce,0,9,ring,ll,4,16,2\n";
  const std::string rule = "reduce,0,9,ring,ll,4,2,16,-1,-1\n";
  expect_text(meaning_of(swapped + comment + rule + swapped), rule + rule + rule);
}

TEST(line_that_does_not_fit_its_header_is_an_error) {
  const std::string header = "collective,min,max,algo,proto,channels,nodes,ranks,note,regBuff\n";
  expect_part(meaning_of(header + "reduce,0,9,ring,ll,4,2,16,a,b,1"), "2: the line has 11 columns and its header 10");
  expect_part(meaning_of(header + "reduce,0,9,ring,ll,4,2,16,see #7,1"), "2: a # starts a comment");
  expect_part(meaning_of(header + "reduce,0,9,ring,ll,4,2"), "2: nRanks is empty");
}

TEST(additions_are_read) {
  expect_text(meaning_of("*,1.5G,-1,*,ll128,0,2-16,8 - *,3,1,1MiB"),
              "*,1610612736,18446744073709551615,*,ll128,-1,2-16,8-*,3,1,1048576\n");
}

TEST(every_slip_is_an_error_that_names_its_line_and_cause) {
  const std::pair<const char*, const char*> slips[] = {
      {"alreduce,0,9,ring,ll,1,1,2", "collective is \"alreduce\"; write one of broadcast"},
      {"reduce,0,9,ring,ll64,1,1,2", "protocol is \"ll64\""},
      {"reduce,0,9,-1,ll,1,1,2", "algorithm is \"-1\""},
      {"reduce,-1,9,ring,ll,1,1,2", "min_bytes is \"-1\""},
      {"reduce,10,9,ring,ll,1,1,2", "above max_bytes"},
      {"reduce,0,1X,ring,ll,1,1,2", "max_bytes is \"1X\""},
      {"reduce,0,4.29E+09,ring,ll,1,1,2", "all their digits"},
      {"reduce;0;65.536;ring;ll;1;1;2", "no separator"},
      {"reduce,0,\"65,536\",ring,ll,1,1,2", "no separator"},
      {"reduce,0,65,536,ring,ll,1,1,2", "algorithm is \"536\""},
      {"reduce,0,18446744073709551616,ring,ll,1,1,2", "max_bytes"},
      {"reduce,0,99999999T,ring,ll,1,1,2", "max_bytes"},
      {"reduce,0,9,ring,ll,,1,2", "channels is empty"},
      {"reduce,0,9,ring,ll,-2,1,2", "channels is \"-2\""},
      {"reduce,0,9,ring,ll,1,16-2,2", "nNodes is \"16-2\""},
      {"reduce,0,9,ring,ll,1,1,16-Feb", "nRanks is \"16-Feb\""},
      {"reduce,0,9,ring,ll,1,1,2,1-2", "numPipeOps"},
      {"reduce,0,9,ring,ll,1,1,2,1,2", "regBuff"},
      {"reduce,0,9,ring,ll,1,1,2,1,1,512", "from 4K to 1G"},
      {"reduce,0,9,ring,ll,1,1,2,1,1,4K,7", "12 columns"},
      {"reduce,0,9,ring,ll,1,1", "7 columns"},
      {"Rules for our cluster", "start a title or comment with #"},
      {"collective,min,max,algorithm,protocol,channels,ranks_per_node,nodes\nreduce,0,9,ring,ll,1,8,2",
       "no column nRanks"},
      {"collective,min,max,algorithm,protocol,ranks,nodes", "no column channels"},
      {"nodes,collective,min,max,algorithm,protocol,channels,nNodes,ranks", "two columns for nNodes"},
  };
  for (const auto& [line, cause] : slips) {
    const ParsedRules parsed = parse_rules(formatted("# first\r\n{}\n", line));
    ck_assert_msg(parsed.rules.empty() && parsed.errors.size() == 1 && parsed.errors[0].line == 2, "%s", line);
    expect_part(parsed.errors[0].text, cause);
  }
}

TEST(rules_beyond_the_limit_are_refused) {
  std::string text;
  for (size_t i = 0; i < kMaxRules; ++i) text += formatted("reduce,{0},{0},ring,ll,1,1,{1}\n", i, i % 1000 + 2);
  const ParsedRules parsed = parse_rules(text);
  ck_assert(parsed.errors.empty() && parsed.rules.size() == kMaxRules);
  expect_text(lines_of(parse_rules(text + "reduce,0,0,ring,ll,1,1,2").errors),
              "65537: the file is beyond the limit of 65536 rules\n");
}

TEST(digest_goes_by_meaning) {
  const Scratch scratch;
  const auto digest = [&](std::string_view text) {
    setenv("NCCL_TUNER_CONFIG_FILE", scratch.write("rules", text).c_str(), 1);
    return job_rules()->digest;
  };
  // Releases compare it with each other, so it may never change.
  expect_text(digest("reduce,0,1024,ring,ll,-1,-1,-1\n"), "f1941bee87a506f0");
  expect_text(digest("# the same\r\nREDUCE;*;1K;Ring;LL;*;*;*;*"), digest("reduce,0,1024,ring,ll,-1,-1,-1\n"));
  ck_assert(digest("reduce,0,1024,ring,ll,2,-1,-1\n") != digest("reduce,0,1024,ring,ll,-1,-1,-1\n"));
  expect_text(digest("# none yet\n"), "");
}

TEST(rules_that_can_never_apply_are_named) {
  for (const char* rule : {"broadcast,0,9,tree,simple,1,*,*", "allreduce,0,9,pat,*,1,*,*", "*,0,9,nvls,ll,1,*,*",
                           "reduce,0,9,ring,ll,1,4,2", "reduce,0,9,ring,ll,1,0,*", "reduce,0,9,ring,ll,1,*,1",
                           "reduce,0,9,ring,ll,1,*,*,0", "allreduce,0,9,nvls_tree,simple,1,1,8"})
    expect_part(warnings_of(rule), "1: the rule can never apply: ");
}

TEST(shadows_name_the_earlier_line) {
  expect_part(warnings_of("*,0,1M,ring,ll,1,2-8,*\nreduce,8,1K,ring,ll,2,4,32"),
              "2: the rule is shadowed by line 1, so it never");
  expect_part(warnings_of("reduce,0,9,ring,ll,1,*,*\nreduce,10,19,ring,ll,1,2,*\nreduce,5,15,ring,simple,1,2,4"),
              "3: the rule is shadowed by line 1 and others, so it applies only where");
  for (const char* pair :
       {"*,0,1M,tree,ll,*,*,*\nallreduce,0,1M,tree,ll,2,*,*", "*,0,1M,tree,ll,*,*,*\n*,0,1M,tree,ll,2,*,*",
        "allreduce,0,1M,nvls,*,*,*,*\nallreduce,0,1M,nvls,simple,*,*,*"})
    expect_part(warnings_of(pair), "2: the rule is shadowed by line 1, so it never");
  expect_text(warnings_of("reduce,8,1K,ring,ll,2,4,32\n*,0,1M,ring,ll,1,2-8,*"), "");
  expect_text(warnings_of("allreduce,0,*,nvls,simple,*,*,*\nallreduce,0,*,ring,simple,*,*,*"), "");
  expect_text(warnings_of("*,0,*,tree,ll,*,*,*\nreduce,0,*,ring,ll,*,*,*"), "");
}

TEST(only_gaps_that_look_like_slips_are_named) {
  expect_part(warnings_of("reduce,0,64000,ring,ll,1,2,4\nreduce,64K,*,ring,simple,1,2,4"),
              "1: a gap from 64001 to 65535 bytes");
  expect_part(warnings_of("reduce,1M,4294967295,ring,ll,1,2,4"), "1: the rule leaves a gap from 4G up");
  expect_part(warnings_of("reduce,0,65535,ring,ll,1,*,*\nreduce,65537,1M,ring,simple,1,2,4"),
              "2: a gap from 65536 to 65536 bytes precedes");
  expect_text(warnings_of("allreduce,0,9,ring,ll,1,2,4\n*,10,12,tree,ll,1,2,4\nallreduce,13,*,ring,ll,1,2,4"), "");
  expect_text(warnings_of("reduce,0,64K,ring,ll,1,2,4\nreduce,65537,1G,ring,simple,1,2,4"), "");
  expect_text(warnings_of("reduce,0,64K,ring,ll,1,2,4\nreduce,1M,*,ring,simple,1,2,4"), "");
  expect_text(warnings_of("reduce,0,10,ring,ll,1,2,4\nreduce,12,20,ring,ll,1,2,4\nreduce,0,*,ring,simple,1,*,*"), "");
}

}  // namespace
}  // namespace braid::test
