#pragma once

#include "cli/options.h"

namespace braid::cli {

struct SurveyOptions {};
inline CLI::App* add_survey(CLI::App& app, SurveyOptions& /*options*/) { return app.add_subcommand("survey", ""); }
inline int run_survey(const SurveyOptions& /*options*/) { return 2; }

}  // namespace braid::cli
