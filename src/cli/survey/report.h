// A finished survey, for people and for programs.
#pragma once

#include <string>

#include "cli/survey/survey.h"

namespace braid::cli::survey {

const char* name_of(Kind kind);
const char* name_of(Scope scope);
const char* name_of(Direction direction);

/// One line each. They hold names as they are, so whoever shows them must make them safe.
std::string describe(const Survey& survey, const Finding& finding);
std::string summary(const Survey& survey);
std::string verdict(const Survey& survey);

std::string to_text(const Survey& survey);
std::string to_json(const Survey& survey);
/// A page that needs no other file, and has no script.
std::string to_html(const Survey& survey);

}  // namespace braid::cli::survey
