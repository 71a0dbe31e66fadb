// The keys of [supervisor].
#include "policy/address.h"
#include "policy/keys/keys.h"

namespace coppice::load {
namespace {

Type<std::string> socket_path() {
  Type<std::string> type = file_path();
  type.read = [read = type.read](const Value& value, Reading& reading) -> Result<std::string> {
    return TRY(parse_address(TRY(read(value, reading)), "/")).path;
  };
  return type;
}

}  // namespace

const Keys<SupervisorSpec>& supervisor_keys() {
  constexpr KeyOf<SupervisorSpec> key;
  static const Keys<SupervisorSpec> keys{
      key("socket", FIELD(socket), socket_path(), "The control socket."),
      key("state_dir", FIELD(state_dir), file_path(), "Where the supervisor keeps its state."),
      key("cgroups", FIELD(cgroups), one_of<SupervisorSpec::Cgroups>({"auto", "required", "off"}),
          "Whether to use cgroups where they can be had, insist on them, or use /proc only."),
      key("keep_free", FIELD(keep_free), or_off(size_or_share([](const Reading& reading) {
            return std::optional{reading.loader.context.host.memory};
          })),
          "Recycle a worker that grows, to keep this much of the host's or container's memory."),
      key("metrics", FIELD(metrics), or_off(address()), "Where to serve Prometheus metrics."),
      key("log_format", FIELD(log_format), one_of<SupervisorSpec::LogFormat>({"text", "json"}),
          "The form of the supervisor's own log."),
      key("control_group", FIELD(control_group), maybe(plain_name()),
          "A group whose members may do all that the owner may."),
      key("read_group", FIELD(read_group), maybe(plain_name()),
          "A group whose members may look, and change nothing."),
  };
  return keys;
}

}  // namespace coppice::load
