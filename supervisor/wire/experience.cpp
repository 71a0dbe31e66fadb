#include "supervisor/wire/experience.h"

#include "supervisor/wire/field_reader.h"
#include "supervisor/wire/json_encoder.h"

namespace coppice::wire {

std::string encode_experience(const core::State& state) {
  Experiences pools;
  for (const auto& [name, pool] : state.pools) pools[name] = pool.experience;
  OrderedJson file;
  file["version"] = experience_version;
  file["pools"] = JsonEncoder{}.encode(pools);
  return to_line(file);
}

Result<Experiences> decode_experience(std::string_view text) {
  const Json file = parse_json(text);
  FieldReader fields{file};
  int version = 0;
  fields("version", version);
  Experiences pools;
  if (version > experience_version) return pools;
  fields("pools", pools);
  if (!fields.ok || version < 1) return fail("it is not the JSON that Coppice wrote");
  return pools;
}

}  // namespace coppice::wire
