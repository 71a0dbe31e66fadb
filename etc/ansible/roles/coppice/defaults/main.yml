# Each pool's keys, by its name, as in the policy. Each becomes conf.d/NAME.toml.
coppice_pools: {}
# The names of pools to stop and remove. Any that neither variable names is left alone.
coppice_absent_pools: []
# The [supervisor] and [defaults] tables. With both empty, their file is left as it is.
coppice_supervisor: {}
coppice_defaults: {}

# The package's name in a repository, or the path of a .deb on the controller. Empty installs nothing.
coppice_package: coppice
# The unit to start and enable. Empty if something else runs the supervisor.
coppice_service: coppice
coppice_program: coppice
coppice_policy: /etc/coppice/coppice.toml
# A pool's env may hold secrets. With "0644", any user can run `coppice check`.
coppice_file_mode: "0600"
# How long a reload may take, with the workers that it replaces.
coppice_reload_timeout: 10m
