# What `cmake --install` puts where. Nothing goes outside the prefix.

include(GNUInstallDirs)
set(share ${CMAKE_INSTALL_DATADIR})

install(TARGETS coppice)
install(FILES etc/man/coppice.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES etc/man/coppice.toml.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES etc/completions/bash/coppice DESTINATION ${share}/bash-completion/completions)
install(FILES etc/completions/zsh/_coppice DESTINATION ${share}/zsh/site-functions)
install(FILES etc/coppice.toml etc/coppice.schema.json DESTINATION ${share}/coppice)
install(DIRECTORY plugins/hooks DESTINATION ${share}/coppice USE_SOURCE_PERMISSIONS)
install(DIRECTORY etc/systemd/nginx.service.d etc/systemd/php8.2-fpm.service.d
        DESTINATION ${share}/coppice/systemd)
install(DIRECTORY docs/ DESTINATION ${share}/doc/coppice)

# The unit names the binary, and `--prefix` is known only at install time.
install(CODE "set(bin [[${CMAKE_INSTALL_BINDIR}]])
              set(unit_source [[${PROJECT_SOURCE_DIR}/etc/systemd/coppice.service]])
              set(unit [[${PROJECT_BINARY_DIR}/coppice.service]])")
install(CODE [[
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX NORMALIZE OUTPUT_VARIABLE prefix)
  cmake_path(APPEND prefix "${bin}" coppice OUTPUT_VARIABLE program)
  if(program MATCHES " ")
    set(program "\"${program}\"")
  endif()
  file(READ "${unit_source}" text)
  string(REPLACE /usr/bin/coppice "${program}" text "${text}")
  file(WRITE "${unit}" "${text}")
]])
install(FILES ${PROJECT_BINARY_DIR}/coppice.service DESTINATION lib/systemd/system)
