# Installation and the Debian package. The programs find each other from bin/, so the layout is fixed.
install(TARGETS xpflow xpflow-task DESTINATION bin)
install(TARGETS xpflow-supervisor xpflow-network DESTINATION ${PRIVATE_DIR})
install(DIRECTORY workflows examples DESTINATION ${SHARE_DIR}
        REGEX "/(results|out|\\.xpflow|__pycache__)$" EXCLUDE) # left by running an example where it lies
install(DIRECTORY docs DESTINATION share/doc/xpflow)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/xpflow)

function(install_document document directory name)
    set(output ${PROJECT_BINARY_DIR}/${directory}/${name})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
    string(REGEX REPLACE "\\.gz$" "" plain ${output})
    add_custom_command(OUTPUT ${output} DEPENDS xpflow xpflow-task COMMAND xpflow manual ${document} > ${plain})
    if(NOT plain STREQUAL output)
        add_custom_command(OUTPUT ${output} APPEND COMMAND gzip -9nf ${plain})
    endif()
    add_custom_target(document-${document} ALL DEPENDS ${output})
    install(FILES ${output} DESTINATION ${directory})
endfunction()

install_document(man share/man/man1 xpflow.1.gz)
install_document(bash share/bash-completion/completions xpflow)
install_document(zsh share/zsh/vendor-completions _xpflow)
install_document(fish share/fish/vendor_completions.d xpflow.fish)
install_document(schema ${SHARE_DIR} workflow.schema.json)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The xpflow maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "workflow engine for reproducible experiments")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Runs YAML task graphs with parameter sweeps, reruns only what a change affects,
and has built-in tasks for recommender experiments.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What no library dependency shows: which build of OpenBLAS (see tasks/CMakeLists.txt), the plots' typeface,
# `dot` for drawing graphs, and roots for HTTPS.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0-openmp, fonts-dejavu-core, graphviz, ca-certificates")
include(CPack)
