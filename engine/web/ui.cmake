# Embeds the web UI, and CodeMirror and Chart.js from their packages, and lists them in assets.def for content.c.
find_path(CODEMIRROR_DIR lib/codemirror.js PATHS /usr/share/javascript/codemirror /usr/share/nodejs/codemirror
          DOC "CodeMirror 5, as in the package libjs-codemirror or npm's codemirror@5" REQUIRED)

find_file(CHARTJS_FILE chart.min.js PATHS /usr/share/javascript/chart.js
          DOC "Chart.js 3, as in the package libjs-chart.js or npm's chart.js@3" REQUIRED)

set(assets "")
macro(embed_asset name file)
    string(MAKE_C_IDENTIFIER "asset_${name}" symbol)
    embed_file(xpflow-network ${symbol} ${file})
    string(APPEND assets "ASSET(${symbol}, \"${name}\")\n")
endmacro()

glob_sources(files ${CMAKE_CURRENT_LIST_DIR}/ui/*)
list(FILTER files EXCLUDE REGEX "\\.d\\.ts$")
foreach(file ${files})
    file(RELATIVE_PATH name ${CMAKE_CURRENT_LIST_DIR}/ui ${file})
    embed_asset(${name} ${file})
endforeach()
foreach(name lib/codemirror.js lib/codemirror.css mode/yaml/yaml.js addon/comment/comment.js
             addon/edit/matchbrackets.js addon/selection/active-line.js)
    embed_asset(codemirror/${name} ${CODEMIRROR_DIR}/${name})
endforeach()
embed_asset(vendor/chart.min.js ${CHARTJS_FILE})

file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/embedded/assets.def CONTENT "${assets}")
target_include_directories(xpflow-network PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
