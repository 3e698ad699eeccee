pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# grd_add_test(NAME SOURCES file... LIBRARIES target...) makes one cmocka program for ctest.
function(grd_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
    add_executable(test_${name} ${test_SOURCES})
    set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                  ${PROJECT_BINARY_DIR}/tests/bin)
    target_link_libraries(test_${name} PRIVATE ${test_LIBRARIES} grd_base PkgConfig::cmocka)
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 180 SKIP_RETURN_CODE 77)
endfunction()

add_subdirectory(sim)
add_subdirectory(race)
add_subdirectory(injection)
add_subdirectory(fuzz)
add_subdirectory(unit)
add_subdirectory(bench)
add_subdirectory(chaos)
