find_package(OpenMP REQUIRED)
# Where Debian has several builds of OpenBLAS, take the OpenMP one: the pthread one starts threads in every task.
set(ENV{PKG_CONFIG_PATH} "$ENV{PKG_CONFIG_PATH}:/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp/pkgconfig")
pkg_check_modules(TASKS REQUIRED IMPORTED_TARGET
    openblas libarchive libcurl libcrypto pangocairo libxml-2.0)
pkg_check_modules(LAPACKE QUIET lapacke) # conda-forge's OpenBLAS contains it
find_library(RMATH_LIBRARY NAMES Rmath jrmath NAMES_PER_DIR REQUIRED)
find_library(STEMMER_LIBRARY stemmer REQUIRED)

glob_sources(sources *.c)
list(FILTER sources EXCLUDE REGEX "/core/main\\.c$")

glob_sources(identity ${PROJECT_SOURCE_DIR}/tasks/* ${PROJECT_SOURCE_DIR}/support/*)
add_custom_command(OUTPUT source_digest.c DEPENDS ${identity} ${PROJECT_SOURCE_DIR}/cmake/SourceDigest.cmake
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=source_digest.c
            -P ${PROJECT_SOURCE_DIR}/cmake/SourceDigest.cmake)

add_library(tasks STATIC ${sources} source_digest.c)
target_link_libraries(tasks PUBLIC support PkgConfig::TASKS ${LAPACKE_LINK_LIBRARIES} OpenMP::OpenMP_C ${RMATH_LIBRARY} ${STEMMER_LIBRARY})
target_compile_options(tasks PRIVATE -ftree-vectorize)

# A file in an assets/ directory is compiled in: plots/assets/report.css is `asset_report_css`.
glob_sources(assets */assets/*)
foreach(asset ${assets})
    cmake_path(GET asset FILENAME name)
    string(MAKE_C_IDENTIFIER asset_${name} symbol)
    embed_file(tasks ${symbol} ${asset})
endforeach()

add_executable(xpflow-task core/main.c)
target_link_libraries(xpflow-task PRIVATE tasks)
# One search path before and after installing. CMake would otherwise pad it with an empty entry, which makes the
# loader look for libraries in the current directory.
set_target_properties(xpflow-task PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${TASKS_LIBRARY_DIRS}")
