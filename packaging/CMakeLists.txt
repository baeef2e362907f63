# Defines the files that `cmake --install` installs, and a Debian package of the same files.
install(TARGETS stackwell stackwell-helper)
install(TARGETS extension DESTINATION lib)
install(FILES stackwell.bash DESTINATION share/bash-completion/completions RENAME stackwell)
install(FILES ../systemd/stackwell.sysusers DESTINATION lib/sysusers.d RENAME stackwell.conf)
install(FILES ../README.md DESTINATION share/doc/stackwell)
install(DIRECTORY ../docs DESTINATION share/doc/stackwell)
install(FILES ../systemd/read-any-file.conf ../config/stackwell.yaml DESTINATION share/stackwell)
install(CODE "set(SOURCE \"${PROJECT_SOURCE_DIR}\")\nset(STAGE \"${CMAKE_CURRENT_BINARY_DIR}\")")
install(SCRIPT install_service.cmake)

# Builds and installs a man page. The arguments after `summary` are the pages under docs/ that it is made from.
function(add_man_page name section summary)
    list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/docs/")
    add_custom_command(
        OUTPUT ${name}.${section}.gz
        COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/make_man_page.sh" ${name} ${section} "${summary}" ${PROJECT_VERSION} ${ARGN}
        DEPENDS ${ARGN} make_man_page.sh
        VERBATIM)
    target_sources(man_pages PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}.${section}.gz")
    install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}.${section}.gz" DESTINATION share/man/man${section})
endfunction()

add_custom_target(man_pages ALL)
find_program(LOWDOWN lowdown)
if(LOWDOWN)
    add_man_page(stackwell 1 "continuous profiling collector" commands.md discovery.md explain.md reports.md comparing.md
        service.md troubleshooting.md)
    add_man_page(stackwell.yaml 5 "configuration of the Stackwell daemon" configuration.md symbols.md fleet.md)
    add_man_page(stackwell-sql 7 "the views of a Stackwell database" sql.md)
else()
    message(WARNING "Leaving out the man pages: they need lowdown")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The Stackwell authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "continuous profiling collector for one host")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Tails JFR recordings, scrapes pprof endpoints, and keeps their stacks in SQLite.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The two libraries are loaded when they are first used, so dpkg-shlibdeps does not see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libcurl4 (>= 7.87), libmicrohttpd12, init-system-helpers, procps, systemd | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "sqlite3, graphviz, acl")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA deb/*)
include(CPack)
