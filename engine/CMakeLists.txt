pkg_check_modules(ENGINE REQUIRED IMPORTED_TARGET sqlite3 yaml-0.1 libgit2)
pkg_check_modules(NETWORK REQUIRED IMPORTED_TARGET libcurl libmicrohttpd)

glob_sources(sources *.c)
list(FILTER sources EXCLUDE REGEX "/engine/(web/|cluster/|cli/main\\.c$)")
add_library(engine STATIC ${sources})
target_link_libraries(engine PUBLIC executor PkgConfig::ENGINE)

# Whole archives, exported: the network module (executor/network_module.h) calls into the program.
add_executable(xpflow cli/main.c)
target_link_libraries(xpflow PRIVATE -Wl,--whole-archive engine executor support -Wl,--no-whole-archive)
set_target_properties(xpflow PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(xpflow xpflow-supervisor)

glob_sources(sources ${PROJECT_SOURCE_DIR}/executor/remote/*.c ${PROJECT_SOURCE_DIR}/executor/cluster/*.c cluster/*.c web/*.c)
add_library(xpflow-network MODULE ${sources})
target_link_libraries(xpflow-network PRIVATE xpflow PkgConfig::NETWORK PkgConfig::BASE PkgConfig::ENGINE PkgConfig::CRYPTO m)
set_target_properties(xpflow-network PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PRIVATE_DIR})
include(web/ui.cmake)
