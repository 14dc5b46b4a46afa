# Holds each folder to what it may use: its files may include the headers of the folders whose
# libraries it links, directly or not, and no others. The build fails otherwise.

# tmk_folder_of(TARGET OUT): relative to the root. Empty for an outside library.
function(tmk_folder_of target out)
  set(folder "")
  if(TARGET ${target})
    get_target_property(imported ${target} IMPORTED)
    if(NOT imported)
      get_target_property(folder ${target} SOURCE_DIR)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    endif()
  endif()
  set(${out} ${folder} PARENT_SCOPE)
endfunction()

# tmk_reach(TARGETS OUT): the folders of the targets, and of all that they link.
function(tmk_reach waiting out)
  set(seen "")
  set(folders "")
  while(waiting)
    list(POP_FRONT waiting target)
    tmk_folder_of(${target} folder)
    if(folder AND NOT target IN_LIST seen)
      list(APPEND seen ${target})
      list(APPEND folders ${folder})
      foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES TMK_USES)
        get_target_property(uses ${target} ${property})
        if(uses)
          list(APPEND waiting ${uses})
        endif()
      endforeach()
    endif()
  endwhile()
  list(REMOVE_DUPLICATES folders)
  set(${out} ${folders} PARENT_SCOPE)
endfunction()

# tmk_check_layers(FOLDER...): adds the target `layers`. Call it once the folders are added.
function(tmk_check_layers)
  set(rules "set(folders ${ARGN})\n")
  set(inputs "")
  foreach(folder ${ARGN})
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    tmk_reach("${targets}" reach)
    string(APPEND rules "set(may_use/${folder} ${reach})\n")
    file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.[ch])
    list(APPEND inputs ${files})
  endforeach()
  set(stem ${TMK_GENERATED}/layers)
  set(script ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake)
  file(CONFIGURE OUTPUT ${stem}.cmake CONTENT "${rules}")
  add_custom_command(
    OUTPUT ${stem}.checked
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DRULES=${stem}.cmake -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${stem}.checked
    DEPENDS ${inputs} ${stem}.cmake ${script}
    COMMENT "Checking what each folder includes"
    VERBATIM)
  add_custom_target(layers ALL DEPENDS ${stem}.checked)
endfunction()
