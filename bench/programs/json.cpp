// A device's settings store, on nlohmann's JSON library: templates, streams and exceptions.
#include <iostream>
#include <nlohmann/json.hpp>

using nlohmann::json;

static void apply(json &settings, const char *request) {
  json changed = settings;
  changed.merge_patch(json::parse(request));
  if (changed.at("radio").at("channel").get<unsigned>() > 26)
    throw std::out_of_range("no such channel");
  settings = json::from_msgpack(json::to_msgpack(changed));
}

int main() {
  json settings = {{"radio", {{"channel", 11}, {"power", -2.5}}}, {"peers", {"hall", "roof"}}};
  for (const char *request : {R"({"radio":{"channel":15}})", R"({"radio":{"channel":40}})",
                              R"({"radio":null})", R"({"peers":[)", R"({"label":"caf\u00e9"})"}) {
    try {
      apply(settings, request);
      std::cout << settings << '\n';
    } catch (const std::exception &refusal) {
      std::cout << "refused: " << refusal.what() << '\n';
    }
  }
  std::cout.flush();
}
