pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

glob_sources(sources support/*.c)
add_library(test_support OBJECT ${sources})
target_link_libraries(test_support PUBLIC support PkgConfig::CMOCKA)
target_compile_definitions(test_support PRIVATE
    SOURCE_DIR="${PROJECT_SOURCE_DIR}" BINARY_DIR="${PROJECT_BINARY_DIR}")

# One program for each directory, and one CTest test for each of its *_test.c files.
function(add_suite directory)
    glob_sources(sources ${directory}/*.c)
    if(NOT sources)
        return()
    endif()
    add_executable(${directory}-tests ${sources})
    target_link_libraries(${directory}-tests PRIVATE test_support ${ARGN})
    set_target_properties(${directory}-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    list(FILTER sources INCLUDE REGEX "_test\\.c$")
    foreach(source ${sources})
        file(RELATIVE_PATH path ${CMAKE_CURRENT_SOURCE_DIR} ${source})
        string(REGEX REPLACE "_test\\.c$" "" name ${path})
        add_test(NAME ${name} COMMAND ${directory}-tests ${path})
        set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 500)
    endforeach()
endfunction()

add_suite(unit tasks engine)
# These belong to the network module, which is not linked.
target_sources(unit-tests PRIVATE ../executor/cluster/worker_sizing.c ../executor/cluster/cluster.c ../executor/cluster/kube_pod.c)
add_suite(integration)
# The one that has the test packages: a conda environment's, or else the system's, whatever is first on PATH.
find_program(TEST_PYTHON python3 HINTS /usr/bin REQUIRED)
target_compile_definitions(integration-tests PRIVATE PYTHON="${TEST_PYTHON}")

if(XPFLOW_SANITIZE_THREADS)
    target_sources(xpflow PRIVATE threads/glib_annotations.c)
else() # so that it is compiled and linted
    add_library(glib_annotations OBJECT threads/glib_annotations.c)
    target_link_libraries(glib_annotations PRIVATE support)
endif()

# Programs that tests run as tasks. A sanitizer would add its own system calls and signal handlers.
function(add_task_program name)
    add_executable(${name} ${ARGN})
    target_compile_options(${name} PRIVATE -fno-sanitize=all)
    target_link_options(${name} PRIVATE -fno-sanitize=all -pthread)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_dependencies(integration-tests ${name})
endfunction()

add_task_program(file-operations programs/file_operations_main.c integration/differential/file_operations.c)
add_task_program(signal-probe programs/signal_probe_main.c)

# With XPFLOW_FUZZ each is a libFuzzer program. Otherwise they are only compiled, so that they keep up.
glob_sources(fuzzers fuzz/*_fuzz.c)
foreach(source ${fuzzers})
    cmake_path(GET source STEM name)
    if(XPFLOW_FUZZ)
        add_executable(${name} ${source})
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
        set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    else()
        add_library(${name} OBJECT ${source})
    endif()
    target_link_libraries(${name} PRIVATE tasks engine)
endforeach()
glob_sources(wire ${PROJECT_SOURCE_DIR}/executor/remote/protocol/*.c)
target_sources(request_fuzz PRIVATE ${wire})
