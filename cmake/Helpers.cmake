# Sources are found by pattern, so that a new task, model or test is one file and no build edit.
function(glob_sources variable)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
    set(${variable} ${found} PARENT_SCOPE)
endfunction()

# Turns FILE into `const unsigned char SYMBOL[]` (followed by a NUL) and `const size_t SYMBOL_size`.
function(embed_file target symbol file)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.c)
    cmake_path(ABSOLUTE_PATH file)
    file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
__asm__(".section .rodata\n.global @symbol@\n.global @symbol@_size\n"
        "@symbol@:\n.incbin \"@file@\"\n1:\n.byte 0\n"
        ".balign 8\n@symbol@_size:\n.quad 1b - @symbol@\n.text\n");
]])
    set_source_files_properties(${output} PROPERTIES OBJECT_DEPENDS ${file})
    target_sources(${target} PRIVATE ${output})
endfunction()
