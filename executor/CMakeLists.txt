pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET GLOBAL libcrypto)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)

glob_sources(sources *.c)
list(FILTER sources EXCLUDE REGEX "/executor/(supervisor|remote|cluster)/")
add_library(executor STATIC ${sources})
target_link_libraries(executor PUBLIC support PkgConfig::CRYPTO PkgConfig::YAML ${CMAKE_DL_LIBS})

# It clones onto its own stack and runs under a seccomp filter, neither of which a sanitizer can follow.
glob_sources(supervisor_sources supervisor/*.c)
add_executable(xpflow-supervisor ${supervisor_sources})
target_compile_options(xpflow-supervisor PRIVATE -fno-sanitize=all)
target_link_options(xpflow-supervisor PRIVATE -fno-sanitize=all)
# It also runs inside containers, whose images have another C library or none.
include(CheckLinkerFlag)
check_linker_flag(C -static HAS_STATIC_LIBC)
if(HAS_STATIC_LIBC)
    target_link_options(xpflow-supervisor PRIVATE -static)
endif()
set_target_properties(xpflow-supervisor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PRIVATE_DIR})
