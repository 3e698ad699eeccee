# The `bundle` target: BUILD/bundle/{bin,lib}, a folder that runs from anywhere on a host with
# little installed. It holds every program of BUILD/bin (with GRD_TESTS, the benchmark and the
# end-to-end tests' programs too) and the libraries that they load.
#
# The target runs this same file as a script, since the libraries are known only after linking.

if(CMAKE_SCRIPT_MODE_FILE)
    # Any host has these, and its own must be used: they go with its loader, its GPU driver and its
    # security updates.
    set(from_host "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|ssl|crypto)\\.so")
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} MODULES ${plugin}
         RESOLVED_DEPENDENCIES_VAR libraries PRE_EXCLUDE_REGEXES ${from_host})

    # Links are followed, so that the folder survives ways of copying that drop them.
    function(copy_into folder)
        file(MAKE_DIRECTORY ${folder})
        foreach(path IN LISTS ARGN)
            cmake_path(GET path FILENAME name)
            file(REAL_PATH ${path} original)
            file(COPY_FILE ${original} ${folder}/${name})
        endforeach()
    endfunction()

    file(REMOVE_RECURSE ${bundle})
    copy_into(${bundle}/bin ${programs})
    copy_into(${bundle}/lib ${libraries} ${plugin})
    return()
endif()

function(grd_find_programs folder result)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
    set(found "")
    foreach(target IN LISTS targets)
        get_target_property(type ${target} TYPE)
        get_target_property(output ${target} RUNTIME_OUTPUT_DIRECTORY)
        if(type STREQUAL "EXECUTABLE" AND output STREQUAL CMAKE_RUNTIME_OUTPUT_DIRECTORY)
            list(APPEND found ${target})
        endif()
    endforeach()
    foreach(child IN LISTS children)
        grd_find_programs(${child} below)
        list(APPEND found ${below})
    endforeach()
    set(${result} ${found} PARENT_SCOPE)
endfunction()

grd_find_programs(${PROJECT_SOURCE_DIR} programs)
set(program_files "")
foreach(program IN LISTS programs)
    # The build folder has the bundle's layout, so one search path serves both. It is a DT_RPATH,
    # because a DT_RUNPATH would not serve the libraries' own dependencies.
    set_target_properties(${program} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                                INSTALL_RPATH "$ORIGIN/../lib")
    target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
    list(APPEND program_files $<TARGET_FILE:${program}>)
endforeach()

# libwebsockets loads this by name, unless it was built with libuv inside.
find_file(GRD_WEBSOCKETS_PLUGIN libwebsockets-evlib_uv.so PATHS ${websockets_LIBDIR}
          NO_DEFAULT_PATH)
add_custom_target(
    bundle
    COMMAND ${CMAKE_COMMAND} "-Dprograms=${program_files}" -Dbundle=${PROJECT_BINARY_DIR}/bundle
            -Dplugin=$<$<BOOL:${GRD_WEBSOCKETS_PLUGIN}>:${GRD_WEBSOCKETS_PLUGIN}>
            -P ${CMAKE_CURRENT_LIST_FILE}
    COMMENT "Making ${PROJECT_BINARY_DIR}/bundle"
    VERBATIM)
add_dependencies(bundle ${programs})
