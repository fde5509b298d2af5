// What the writers of JSON share. Scripts depend on the keys that they write.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace braid::cli {

using Json = nlohmann::ordered_json;

/// Names from a plugin, a peer or the kernel need not be UTF-8.
inline std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

inline std::string dump_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace braid::cli
