coppice_layer(plugins FOLDER . PUBLIC coppice_policy)
