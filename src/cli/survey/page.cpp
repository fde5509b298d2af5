#include "base/format.h"
#include "cli/markup.h"
#include "cli/survey/maps.h"
#include "cli/survey/report.h"

namespace braid::cli::survey {
namespace {

constexpr size_t kShownAtFirst = 20;

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body{font:15px/1.45 system-ui,sans-serif;margin:1.5em 2em;color:#111;background:#fff}
li{margin:.2em 0;overflow-wrap:anywhere}
table{border-collapse:collapse}
th,td{padding:.15em .7em;border:2px solid #fff;text-align:right;font-variant-numeric:tabular-nums}
th[colspan]{text-align:center}
.legend b{padding:.2em .6em;font-weight:400;white-space:nowrap}
figure{display:inline-block;vertical-align:top;margin:0 1.5em 1em 0}
svg{max-width:100%;height:auto}
text{font:11px monospace}
rect{stroke:#fff;stroke-width:.06}
path{fill:none;stroke:#999}
circle{fill:none;stroke:#111;stroke-width:.2}
)";

/// A long list is folded, so that it does not push the maps away.
std::string list_of(const std::vector<std::string>& lines) {
  std::string first;
  std::string rest;
  for (size_t i = 0; i < lines.size(); ++i)
    (i < kShownAtFirst ? first : rest) += formatted("<li>{}</li>\n", escaped(lines[i]));
  std::string html = first.empty() ? "" : formatted("<ul>\n{}</ul>\n", first);
  if (rest.empty()) return html;
  return html +
         formatted("<details><summary>{} more</summary><ul>\n{}</ul></details>\n", lines.size() - kShownAtFirst, rest);
}

}  // namespace

std::string to_html(const Survey& survey) {
  std::vector<std::string> faults;
  faults.reserve(survey.findings.size());
  for (const Finding& finding : survey.findings) faults.push_back(describe(survey, finding));
  const Maps maps(survey);
  return formatted(
      "{0}{1}</style>\n<title>braid survey: {2}</title>\n<h1>braid survey: {2}</h1>\n<p>{3}</p>\n{4}{5}{6}"
      "<h2>NICs</h2>\n{7}\n{8}<h2>Links</h2>\n{9}</html>\n",
      kHead, Maps::style(), verdict(survey), escaped(summary(survey)), list_of(faults),
      survey.warnings.empty() ? "" : "<h2>Warnings</h2>\n", list_of(survey.warnings), maps.legend(), maps.nics(),
      maps.links());
}

}  // namespace braid::cli::survey
