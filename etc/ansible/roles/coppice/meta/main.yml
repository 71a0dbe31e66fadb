galaxy_info:
  role_name: coppice
  author: The Coppice project
  description: Install Coppice, and keep its pools as the variables say
  license: Apache-2.0
  min_ansible_version: "2.14"
dependencies: []
