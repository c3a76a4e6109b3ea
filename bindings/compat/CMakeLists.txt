# Other vendors' libraries and headers, over hcomm's public API. They are placed in a folder that no
# compiler or loader searches by default, so they cannot hide a real installation by accident:
# compat/ in the build folder, and LIBDIR/hcomm/compat/ once installed.
include(GNUInstallDirs)

set(HCOMM_COMPAT_DIR ${PROJECT_BINARY_DIR}/compat CACHE INTERNAL "The built compat folder")
set(HCOMM_COMPAT_INSTALL_DIR ${CMAKE_INSTALL_LIBDIR}/hcomm/compat CACHE INTERNAL
    "The installed compat folder")
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME compat)

# hcomm::compat gives the include folder alone. The target compat-libraries builds all of compat/.
add_library(hcomm_compat INTERFACE)
add_library(hcomm::compat ALIAS hcomm_compat)
set_target_properties(hcomm_compat PROPERTIES EXPORT_NAME compat)
target_include_directories(hcomm_compat INTERFACE $<BUILD_INTERFACE:${HCOMM_COMPAT_DIR}/include>
                                                  $<INSTALL_INTERFACE:${HCOMM_COMPAT_INSTALL_DIR}/include>)
add_custom_target(compat-libraries)
if(HCOMM_INSTALL)
  install(TARGETS hcomm_compat EXPORT hcomm_compat)
endif()

# add_compat_headers(DIR)
#
# Copies every file under DIR to the same path under compat/include, and installs it there.
function(add_compat_headers directory)
  cmake_path(ABSOLUTE_PATH directory)
  file(GLOB_RECURSE headers RELATIVE ${directory} CONFIGURE_DEPENDS ${directory}/*)
  foreach(header IN LISTS headers)
    configure_file(${directory}/${header} ${HCOMM_COMPAT_DIR}/include/${header} COPYONLY)
  endforeach()
  if(HCOMM_INSTALL)
    install(DIRECTORY ${directory}/ DESTINATION ${HCOMM_COMPAT_INSTALL_DIR}/include)
  endif()
endfunction()

# add_compat_library(NAME SOURCES file... [SOVERSION n | LOADED_AS file] [EXPORTS version-script]
#                    [REQUIRES name...])
#
# Builds compat/lib/libNAME.so[.n] as the target hcomm_NAME, installs it, and exports it as
# hcomm::NAME and as the pkg-config package hcomm-NAME. REQUIRES names the other compat libraries
# that it, and programs that use it, link with. Symbols are hidden unless declared otherwise.
# Its sources may name a header from their own folder or from bindings/compat.
#
# A wheel cannot hold symbolic links. So the library's file is named as its SONAME, and with a
# SOVERSION, libNAME.so is a linker script. A library that is LOADED_AS a file serves only programs
# that have been linked already, and is not exported.
function(add_compat_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SOVERSION;LOADED_AS;EXPORTS" "SOURCES;REQUIRES")
  set(target hcomm_${name})
  set(folder ${HCOMM_COMPAT_DIR}/lib)
  list(TRANSFORM arg_REQUIRES PREPEND hcomm_ OUTPUT_VARIABLE required_targets)

  add_library(${target} SHARED ${arg_SOURCES})
  add_library(hcomm::${name} ALIAS ${target})
  add_dependencies(compat-libraries ${target})
  target_link_libraries(${target} PUBLIC hcomm_compat ${required_targets} PRIVATE hcomm)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  # nodelete: hcomm's queues keep pointers to the layer's callbacks.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  if(NOT HCOMM_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  # A linker with a sysroot, such as conda's, finds the dependencies only by a relative RPATH.
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${name}
                        BUILD_RPATH_USE_ORIGIN ON
                        LIBRARY_OUTPUT_DIRECTORY ${folder} INSTALL_RPATH "$ORIGIN;$ORIGIN/../../.."
                        C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden
                        VISIBILITY_INLINES_HIDDEN ON)
  if(arg_EXPORTS)
    cmake_path(ABSOLUTE_PATH arg_EXPORTS)
    target_link_options(${target} PRIVATE LINKER:--version-script=${arg_EXPORTS})
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${arg_EXPORTS})
  endif()
  if(arg_SOVERSION)
    set_target_properties(${target} PROPERTIES SUFFIX .so.${arg_SOVERSION})
    file(CONFIGURE OUTPUT ${folder}/lib${name}.so CONTENT "INPUT(lib${name}.so.${arg_SOVERSION})\n")
  endif()

  if(arg_LOADED_AS)
    set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${arg_LOADED_AS} SUFFIX "")
    if(HCOMM_INSTALL)
      install(TARGETS ${target} LIBRARY DESTINATION ${HCOMM_COMPAT_INSTALL_DIR}/lib)
    endif()
  elseif(HCOMM_INSTALL)
    install(TARGETS ${target} EXPORT hcomm_compat LIBRARY DESTINATION ${HCOMM_COMPAT_INSTALL_DIR}/lib)
    if(arg_SOVERSION)
      install(FILES ${folder}/lib${name}.so DESTINATION ${HCOMM_COMPAT_INSTALL_DIR}/lib)
    endif()
    list(TRANSFORM arg_REQUIRES PREPEND hcomm- OUTPUT_VARIABLE requires)
    list(JOIN requires " " requires)
    configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/library.pc.in hcomm-${name}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hcomm-${name}.pc
            DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  endif()
endfunction()

include(Nccl.cmake)
add_subdirectory(ascend)
