cmake_minimum_required(VERSION 3.22)
project(xpflow VERSION 0.2.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(XPFLOW_TESTS "Build the tests" OFF)
option(XPFLOW_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(XPFLOW_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(XPFLOW_FUZZ "Build the fuzzers; needs clang" OFF)
option(XPFLOW_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The build tree has the layout of an installation, so the programs find each other in one way.
set(PRIVATE_DIR lib/xpflow)
set(SHARE_DIR share/xpflow)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE XPFLOW_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -fno-math-errno -fsigned-char -fno-semantic-interposition)
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-unused-variable>) # see .clang-tidy
add_link_options(-Wl,--as-needed)
if(XPFLOW_WERROR)
    add_compile_options(-Werror)
endif()
if(XPFLOW_SANITIZE)
    add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()

if(XPFLOW_SANITIZE_THREADS)
    add_compile_options(-O0 -g1 -fsanitize=thread)
    add_link_options(-fsanitize=thread)
endif()

if(XPFLOW_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link -Wno-pass-failed) # instrumented loops are not vectorised
    add_link_options(-fsanitize=fuzzer-no-link)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(cmake/Helpers.cmake)
pkg_check_modules(BASE REQUIRED IMPORTED_TARGET glib-2.0>=2.72 jansson)

glob_sources(support_sources support/*.c)
add_library(support STATIC ${support_sources})
# No fused multiply-add, so that a search proposes the same trials on every processor.
target_compile_options(support PRIVATE -ffp-contract=off)
target_link_libraries(support PUBLIC PkgConfig::BASE Threads::Threads m)

add_subdirectory(executor)
add_subdirectory(engine)
add_subdirectory(tasks)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${SHARE_DIR})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/workflows ${PROJECT_BINARY_DIR}/${SHARE_DIR}/workflows SYMBOLIC)

if(NOT XPFLOW_SANITIZE AND NOT XPFLOW_SANITIZE_THREADS)
    include(cmake/Install.cmake)
endif()

if(XPFLOW_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
