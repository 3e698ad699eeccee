# Only clang has libFuzzer: see ./run. With any other compiler the targets are compiled but not
# linked, so that the warnings and the linter still see them.
function(grd_add_fuzzer name)
    if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
        add_executable(fuzz_${name} ${name}.c)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(fuzz_${name} OBJECT ${name}.c)
    endif()
    target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
endfunction()

grd_add_fuzzer(api grd_stage)
grd_add_fuzzer(frame grd_api)
grd_add_fuzzer(request grd_api)
grd_add_fuzzer(signature grd_protocol)
grd_add_fuzzer(state grd_state)
