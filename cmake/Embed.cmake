# grd_embed(TARGET SYMBOL BASE FILE...) compiles files into a target, so that the program needs
# nothing beside it. SYMBOL is an array of `struct embedded_file` (base/embedded.h), each named by
# its path under the folder BASE.
function(grd_embed target symbol base)
    set(blobs "")
    set(rows "")
    set(paths "")
    set(index 0)
    foreach(name IN LISTS ARGN)
        set(label ${symbol}_${index})
        list(APPEND paths ${base}/${name})
        string(APPEND blobs
               "__asm__(\".pushsection .rodata\\n${label}: .incbin \\\"${base}/${name}\\\"\\n"
               ".byte 0\\n.popsection\");\n"
               "extern const char ${label}[] __attribute__((visibility(\"hidden\")));\n")
        string(APPEND rows "    {\"${name}\", ${label}},\n")
        math(EXPR index "${index} + 1")
    endforeach()

    set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    file(CONFIGURE OUTPUT ${source} @ONLY CONTENT "#include \"base/embedded.h\"\n@blobs@
const struct embedded_file @symbol@[] = {\n@rows@    {0, 0},\n};\n")
    set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}")
    target_sources(${target} PRIVATE ${source})
endfunction()
