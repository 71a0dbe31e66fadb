// The protocol's messages as the commands see them.
#include "supervisor/cli/client/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "policy/text.h"

namespace coppice::cli {

Json::Json(const std::shared_ptr<const nlohmann::json>& document, const nlohmann::json& node) {
  if (!node.is_null() && !node.is_discarded()) node_ = {document, &node};
}

Json Json::parse(std::string_view text) {
  const auto document = std::make_shared<const nlohmann::json>(
      nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false));
  return {document, *document};
}

Json Json::object(const Fields& fields) {
  const auto document = std::make_shared<nlohmann::json>(nlohmann::json::object());
  for (const auto& field : fields) {
    std::visit([&](const auto& value) { (*document)[field.first] = value; }, field.second);
  }
  return {document, *document};
}

Json Json::operator[](std::string_view key) const {
  if (!node_) return {};
  const auto found = node_->find(key);
  return found == node_->end() ? Json{} : Json{node_, *found};
}

std::vector<Json> Json::items() const {
  std::vector<Json> all;
  if (!node_ || !node_->is_array()) return all;
  all.reserve(node_->size());
  for (const nlohmann::json& item : *node_) all.push_back({node_, item});
  return all;
}

std::optional<double> Json::number() const {
  if (!node_ || !node_->is_number()) return std::nullopt;
  return node_->get<double>();
}

std::optional<std::int64_t> Json::integer() const {
  const std::optional<double> value = number();
  return value ? std::optional<std::int64_t>{std::llround(*value)} : std::nullopt;
}

bool Json::is_true() const { return node_ && node_->is_boolean() && node_->get<bool>(); }

std::string Json::text() const { return printable(raw_text()); }

std::string Json::raw_text() const {
  return node_ && node_->is_string() ? node_->get<std::string>() : "";
}

std::string Json::line() const {
  if (!node_) return "null\n";
  // Terminals obey some characters beyond ASCII too.
  return node_->dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) +
         '\n';
}

}  // namespace coppice::cli
