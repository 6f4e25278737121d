# Writes OUTPUT, a C file with the version of each built-in task in ROOT: the digest of the sources that it uses.
# Results are cached under it, so a changed implementation never serves an old result.
#
# A module is a directory of tasks/ or support/, or a header of support/ with its source. A task uses its own and
# every module that those include, directly or not.
cmake_minimum_required(VERSION 3.22)

function(get_module path result)
    string(REGEX MATCH "^(tasks/[^/.]+|support/[^/.]+)" module ${path})
    set(${result} ${module} PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE sources RELATIVE ${ROOT} ${ROOT}/tasks/* ${ROOT}/support/*)
foreach(source ${sources})
    get_module(${source} module)
    file(SHA256 ${ROOT}/${source} digest)
    string(APPEND listing_${module} "${source} ${digest}\n")
    file(STRINGS ${ROOT}/${source} lines REGEX "^(#include \"(tasks|support)/|const TaskType task_)")
    foreach(line ${lines})
        if(line MATCHES "^const TaskType ([a-z_0-9]+)")
            list(APPEND tasks ${CMAKE_MATCH_1})
            set(module_of_${CMAKE_MATCH_1} ${module})
        elseif(line MATCHES "\"(.*)\"" AND NOT source STREQUAL "tasks/core/main.c") # which reaches every module
            get_module(${CMAKE_MATCH_1} included)
            list(APPEND includes_${module} ${included})
        endif()
    endforeach()
endforeach()
list(REMOVE_ITEM includes_tasks/core tasks/tasks) # the list of tasks

foreach(task ${tasks})
    set(pending ${module_of_${task}})
    set(used "")
    while(pending)
        list(POP_FRONT pending module)
        list(APPEND used ${module})
        list(APPEND pending ${includes_${module}})
        list(REMOVE_ITEM pending ${used})
    endwhile()
    list(SORT used)
    set(listing "")
    foreach(module ${used})
        string(APPEND listing "${listing_${module}}")
    endforeach()
    string(SHA256 digest "${listing}")
    string(APPEND declarations "extern const TaskType ${task};\n")
    string(APPEND rows "    {&${task}, \"${digest}\"},\n")
endforeach()

string(SHA256 digest "${rows}")
file(WRITE ${OUTPUT} "#include \"tasks/core/registry.h\"\n${declarations}"
    "const TaskVersion task_versions[] = {\n${rows}    {0},\n};\n"
    "const char tasks_source_digest[] = \"${digest}\";\n")
