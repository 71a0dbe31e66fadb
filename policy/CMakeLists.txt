coppice_layer(policy FOLDER . PUBLIC lib::expected lib::fmt PRIVATE lib::toml lib::json)
