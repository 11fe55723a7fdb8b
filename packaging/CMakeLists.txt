# What only the Debian package holds. `cmake --install` leaves it out.
set(debian_only COMPONENT debian EXCLUDE_FROM_ALL)

add_custom_command(OUTPUT copyright changelog.gz DEPENDS notices.sh debian/changelog VERBATIM
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/notices.sh > copyright
  COMMAND gzip -9nc ${CMAKE_CURRENT_SOURCE_DIR}/debian/changelog > changelog.gz)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright ${CMAKE_CURRENT_BINARY_DIR}/changelog.gz
        TYPE DOC ${debian_only})

add_custom_target(manuals DEPENDS copyright changelog.gz)
foreach(program cuckood cuckoo-cli cuckoo-bench)
  set(manual ${CMAKE_CURRENT_BINARY_DIR}/${program}.1.gz)
  add_custom_command(OUTPUT ${manual} DEPENDS ${program} manual.sh VERBATIM
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual.sh $<TARGET_FILE:${program}> ${manual})
  target_sources(manuals PRIVATE ${manual})
  install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 ${debian_only})
endforeach()
install(FILES debian/cuckood.service DESTINATION /lib/systemd/system ${debian_only})
install(PROGRAMS debian/reload.sh RENAME reload DESTINATION libexec/cuckood ${debian_only})
install(PROGRAMS debian/replace.sh RENAME cuckood-replace DESTINATION sbin ${debian_only})
install(FILES debian/default RENAME cuckood DESTINATION /etc/default ${debian_only})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC ${debian_only})
install(FILES ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC ${debian_only})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The cuckood maintainers <maintainers@cuckood.invalid>")
set(CPACK_PACKAGE_DESCRIPTION
    "The server, a command-line client, a load generator and a C++ client library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers (>= 1.54)")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
include(CPack)
